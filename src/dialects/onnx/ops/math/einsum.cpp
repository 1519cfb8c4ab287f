#include <algorithm>
#include <array>

#include "dialects/onnx/ops/axes.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/convert.h"
#include "dialects/onnx/ops/math/matmul.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx::math {
namespace {

/// One character for each axis: its letter or, under an ellipsis, its distance from the ellipsis's end.
using Labels = std::string;
constexpr size_t kLongestEllipsis = 32;

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  std::array<Dim, 128> sizes;

  Shape shape(const Labels& labels) const {
    Shape result;
    for (const char label : labels) result.push_back(sizes[label]);
    return result;
  }

  Extents extents(const Labels& labels) const { return static_extents(shape(labels)).value_or(Extents()); }
  int64_t count(const Labels& labels) const { return extent_product(extents(labels), 0, labels.size()); }
};

Labels expand(std::string_view term, size_t ellipsis_rank) {
  const size_t dots = std::min(term.find("..."), term.size());
  const std::string_view before = term.substr(0, dots);
  const std::string_view after = term.substr(std::min(dots + 3, term.size()));
  if (!std::ranges::all_of(before, is_letter) || !std::ranges::all_of(after, is_letter)) {
    fail("'{}' is no term of an equation", printable(term));
  }
  if (ellipsis_rank > kLongestEllipsis) fail("an ellipsis may stand for at most {} axes", kLongestEllipsis);
  Labels labels(before);
  for (size_t i = ellipsis_rank; i > 0 && dots < term.size(); --i) labels += static_cast<char>(i);
  return labels.append(after);
}

/// The ellipsis, then the letters that occur once, in order.
std::string implicit_output(std::string inputs) {
  std::ranges::sort(inputs);
  std::string output = "...";
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool once = (i == 0 || inputs[i - 1] != inputs[i]) && inputs[i + 1] != inputs[i];
    if (once && is_letter(inputs[i])) output += inputs[i];
  }
  return output;
}

void add_input(Equation& equation, const Labels& labels, const Shape& shape) {
  if (labels.size() != shape.size()) fail("the equation does not fit the rank of operand {}", equation.inputs.size());
  for (size_t i = 0; i < labels.size(); ++i) {
    same_size(shape[i], shape[labels.find(labels[i])]);
    Dim& size = equation.sizes[labels[i]];
    size = broadcast_or_fail({&size, 1}, {&shape[i], 1})[0];
  }
  equation.inputs.push_back(labels);
}

Equation parse(const Call& call, const std::vector<Shape>& shapes) {
  std::string text = call.string_attribute("equation");
  std::erase(text, ' ');
  const size_t arrow = std::min(text.find("->"), text.size());
  std::string_view rest = std::string_view(text).substr(0, arrow);
  if (std::ranges::count(rest, ',') + 1 != std::ssize(shapes)) fail("the equation must have one term for each operand");
  Equation equation;
  equation.sizes.fill(1);
  size_t longest_ellipsis = 0;
  Labels all;
  for (const Shape& shape : shapes) {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(term.size() + 1, rest.size()));
    const size_t ellipsis_rank = shape.size() - std::min(expand(term, 0).size(), shape.size());
    longest_ellipsis = std::max(longest_ellipsis, ellipsis_rank);
    add_input(equation, expand(term, ellipsis_rank), shape);
    all += equation.inputs.back();
  }
  equation.output = expand(arrow < text.size() ? text.substr(arrow + 2) : implicit_output(all), longest_ellipsis);
  for (size_t i = 0; i < equation.output.size(); ++i) {
    const char label = equation.output[i];
    if (!has(all, label) || equation.output.find(label) != i)
      fail("the result cannot have the label '{}' there", label);
  }
  return equation;
}

void infer_einsum(Inference& call) {
  const DType dtype = common_dtype(call, Domain::kNumber);
  call.set_tensor(0, dtype, std::nullopt);
  std::vector<Shape> shapes;
  for (size_t i = 0; i < call.operand_count(); ++i) {
    const std::optional<Shape>& shape = call.shape(i);
    if (!shape) return;
    shapes.push_back(*shape);
  }
  const Equation equation = parse(call, shapes);
  call.set_tensor(0, dtype, equation.shape(equation.output));
}

struct Term {
  Tensor tensor;
  Labels labels;
};

struct Walk {
  int64_t count;
  int64_t source_stride = 0;
  int64_t target_stride = 0;
};

template <typename T>
void add_along(std::span<const Walk> walks, const T* source, T* target) {
  if (walks.empty()) {
    *target += *source;
    return;
  }
  const Walk& walk = walks[0];
  for (int64_t i = 0; i < walk.count; ++i) {
    add_along(walks.subspan(1), source + i * walk.source_stride, target + i * walk.target_stride);
  }
}

/// The labels of `from`, once each, that pass the test.
Labels select(const Labels& from, FunctionRef<bool(char)> test) {
  Labels result;
  for (const char label : from) {
    if (!has(result, label) && test(label)) result += label;
  }
  return result;
}

/// Permutes and broadcasts to the `wanted` axes, takes diagonals, and sums over the other labels.
Tensor arrange(const Equation& equation, const Term& term, const Labels& wanted) {
  const Tensor& source = term.tensor;
  Tensor target = zeros(source.dtype(), equation.extents(wanted));
  const Extents source_strides = strides_of(source.extents());
  const Extents target_strides = strides_of(target.extents());
  std::vector<Walk> walks;
  for (const char label : select(wanted + term.labels, [](char) { return true; })) {
    Walk walk{has(wanted, label) ? equation.sizes[label].value() : source.extents()[term.labels.find(label)]};
    if (has(wanted, label)) walk.target_stride = target_strides[wanted.find(label)];
    for (size_t i = 0; i < term.labels.size(); ++i) {
      if (term.labels[i] == label && source.extents()[i] != 1) walk.source_stride += source_strides[i];
    }
    walks.push_back(walk);
  }
  if (source.dtype() == DType::kF32) {
    add_along(walks, source.values<float>().data(), target.mutable_values<float>().data());
  } else if (source.dtype() == DType::kF64) {
    add_along(walks, source.values<double>().data(), target.mutable_values<double>().data());
  } else {
    add_along(walks, source.values<uint64_t>().data(), target.mutable_values<uint64_t>().data());
  }
  return target;
}

/// One batched matrix product, which sums over the labels that are not `needed` afterwards.
Term contract(const Equation& equation, const Term& a, const Term& b, const Labels& needed) {
  const Labels batch = select(a.labels, [&](char c) { return has(b.labels, c) && has(needed, c); });
  const Labels depth = select(a.labels, [&](char c) { return has(b.labels, c) && !has(needed, c); });
  const Labels rows = select(a.labels, [&](char c) { return !has(b.labels, c) && has(needed, c); });
  const Labels columns = select(b.labels, [&](char c) { return !has(a.labels, c) && has(needed, c); });
  const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
    const Tensor arranged = arrange(equation, term, batch + down + across);
    return arranged.reshaped({equation.count(batch), equation.count(down), equation.count(across)});
  };
  const Tensor product = matmul(matrices(a, rows, depth), matrices(b, depth, columns));
  const Labels labels = batch + rows + columns;
  return {product.reshaped(equation.extents(labels)), labels};
}

void evaluate_einsum(Evaluation& call) {
  const DType dtype = working_dtype(call.tensor(0).dtype());
  std::vector<Shape> shapes;
  for (size_t i = 0; i < call.operand_count(); ++i) {
    if (call.tensor(i).size() == 0) return set_converted(call, 0, zeros(dtype, call.result_extents()));
    shapes.push_back(shape_of(call.tensor(i).extents()));
  }
  const Equation equation = parse(call, shapes);
  std::vector<Labels> needed_after(shapes.size(), equation.output);
  for (size_t i = shapes.size() - 1; i > 0; --i) {
    needed_after[i - 1] = select(needed_after[i] + equation.inputs[i], [](char) { return true; });
  }
  Term result{convert(call.tensor(0), dtype), equation.inputs[0]};
  for (size_t i = 1; i < shapes.size(); ++i) {
    result = contract(equation, result, {convert(call.tensor(i), dtype), equation.inputs[i]}, needed_after[i]);
  }
  set_converted(call, 0, arrange(equation, result, equation.output));
}

}  // namespace

Table einsum_operators() { return {{"Einsum", infer_einsum, evaluate_einsum}}; }

}  // namespace regraft::onnx::math
