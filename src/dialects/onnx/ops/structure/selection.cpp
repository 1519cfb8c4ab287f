// Operators that choose elements by their values.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/families.h"
#include "dialects/onnx/ops/structure/movement.h"

namespace regraft::onnx {
namespace {

std::vector<int64_t> non_zero_positions(const Tensor& tensor) {
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (tensor.number(i) != 0) positions.push_back(i);
  }
  return positions;
}

/// For a scalar the specification gives no row, and ONNX Runtime one.
void infer_non_zero(Inference& call) {
  const int64_t rank = call.type(0).rank().value_or(0);
  call.set_tensor(0, DType::kI64, Shape{rank > 0 ? Dim(rank) : Dim(), Dim()});
}

void evaluate_non_zero(Evaluation& call) {
  const Tensor& input = call.tensor(0);
  if (input.rank() == 0) fail("runtimes disagree on its result for a scalar");
  const std::vector<int64_t> positions = non_zero_positions(input);
  const Extents strides = strides_of(input.extents());
  std::vector<int64_t> coordinates;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    for (const int64_t position : positions) coordinates.push_back(position / strides[axis] % input.extents()[axis]);
  }
  call.set(0, Tensor::of({input.rank(), std::ssize(positions)}, coordinates));
}

/// The shape of `count` slices along the `axis` attribute or, without one, of as many elements.
std::optional<Shape> selected_shape(const Inference& call, Dim count) {
  if (!call.has_attribute("axis")) return Shape{count};
  std::optional<Shape> shape = call.shape(0);
  if (shape) (*shape)[normalize_axis(call.int_attribute("axis"), shape->size())] = count;
  return shape;
}

/// The input, flat if there is no `axis` attribute, and the axis to choose along.
std::pair<Tensor, size_t> selected_from(const Evaluation& call) {
  const Tensor& input = call.tensor(0);
  if (!call.has_attribute("axis")) return {input.reshaped({input.size()}), 0};
  return {input, normalize_axis(call.int_attribute("axis"), input.rank())};
}

void infer_compress(Inference& call) { set_shape(call, selected_shape(call, Dim())); }

void evaluate_compress(Evaluation& call) {
  const auto [input, axis] = selected_from(call);
  const std::vector<int64_t> positions = non_zero_positions(call.tensor(1));
  if (!positions.empty()) normalize_index(positions.back(), input.extents()[axis]);
  call.set(0, take(input, axis, positions));
}

/// Integers that order as the elements do.
std::vector<int64_t> sort_keys(const Tensor& tensor) {
  if (!is_float(tensor.dtype()) && tensor.dtype() != DType::kU64) return tensor.integers();
  std::vector<int64_t> keys(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (tensor.dtype() == DType::kU64) {
      keys[i] = static_cast<int64_t>(tensor.code(i) ^ (uint64_t{1} << 63U));
      continue;
    }
    const double number = tensor.number(i);
    if (std::isnan(number)) fail("the order of a NaN is not defined");
    const double magnitude = std::abs(number);
    std::memcpy(&keys[i], &magnitude, sizeof magnitude);
    if (number < 0) keys[i] = -keys[i];
  }
  return keys;
}

/// The numbers below `count` in the order of `precedes`, equal ones in their own order.
std::vector<int64_t> sorted_positions(int64_t count, FunctionRef<bool(int64_t, int64_t)> precedes) {
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), precedes);
  return order;
}

void infer_top_k(Inference& call) {
  std::optional<Shape> shape = call.shape(0);
  if (shape) {
    Dim& size = (*shape)[normalize_axis(call.int_attribute("axis"), shape->size())];
    const Dim k = scalar_operand(call, 1);
    if (less_equal(k, size) == Answer::kNo) fail("K exceeds the size of the axis");
    size = k;
  }
  set_shape(call, shape);
  call.set_tensor(1, DType::kI64, std::move(shape));
}

void evaluate_top_k(Evaluation& call) {
  if (call.has_attribute("sorted") && call.int_attribute("sorted") == 0)
    fail("the order of its results is not defined");
  const bool largest = !call.has_attribute("largest") || call.int_attribute("largest") != 0;
  const Tensor& input = call.tensor(0);
  Tensor& values = call.allocate();
  Tensor indices = Tensor::allocate(DType::kI64, values.extents());
  const size_t axis = normalize_axis(call.int_attribute("axis"), input.rank());
  const int64_t length = input.extents()[axis];
  const int64_t k = values.extents()[axis];
  const int64_t inner = extent_product(input.extents(), axis + 1, input.rank());
  const std::vector<int64_t> keys = sort_keys(input);
  const Copier copier(input, values);
  for (int64_t line = 0; line * k < values.size(); ++line) {
    const int64_t from = line / inner * length * inner + line % inner;
    const int64_t to = line / inner * k * inner + line % inner;
    const std::vector<int64_t> order = sorted_positions(length, [&](int64_t a, int64_t b) {
      return keys[from + (largest ? b : a) * inner] < keys[from + (largest ? a : b) * inner];
    });
    for (int64_t i = 0; i < k; ++i) {
      copier.copy(from + order[i] * inner, to + i * inner);
      indices.set_integer(to + i * inner, order[i]);
    }
  }
  call.set(1, std::move(indices));
}

void infer_unique(Inference& call) {
  const Dim count = call.before_evaluation() ? Dim() : Dim::fresh();
  const std::optional<Shape>& input = call.shape(0);
  Dim length = input ? element_count(*input) : Dim();
  if (call.has_attribute("axis")) length = size_along(call, 0, call.int_attribute("axis"));
  set_shape(call, selected_shape(call, count));
  call.set_tensor(1, DType::kI64, Shape{count});
  call.set_tensor(2, DType::kI64, Shape{length});
  call.set_tensor(3, DType::kI64, Shape{count});
}

/// For each slice along the axis, the position of the first one that equals it; and the positions
/// of those first ones, in the order of their values.
std::pair<Extents, Extents> equal_slices(const Tensor& input, size_t axis) {
  const int64_t length = input.extents()[axis];
  if (length == 0) return {};
  if (input.size() == 0) fail("comparing empty slices is not implemented");
  std::vector<size_t> order(input.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  const Extents keys = sort_keys(collect(input, Walk::over(input.extents()).permuted(order), {input.size()}));
  const int64_t width = input.size() / length;
  const auto precedes = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(std::span(keys).subspan(a * width, width),
                                                std::span(keys).subspan(b * width, width));
  };
  Extents first_equal(length);
  Extents firsts;
  for (const int64_t position : sorted_positions(length, precedes)) {
    if (firsts.empty() || precedes(firsts.back(), position)) firsts.push_back(position);
    first_equal[position] = firsts.back();
  }
  return {first_equal, firsts};
}

void evaluate_unique(Evaluation& call) {
  const auto [input, axis] = selected_from(call);
  auto [inverse, firsts] = equal_slices(input, axis);
  if (call.int_attribute("sorted") == 0) std::ranges::sort(firsts);
  Extents place(inverse.size());
  for (int64_t i = 0; i < std::ssize(firsts); ++i) place[firsts[i]] = i;
  Extents counts(firsts.size());
  for (int64_t& entry : inverse) {
    entry = place[entry];
    ++counts[entry];
  }
  call.set(0, take(input, axis, firsts));
  call.set(1, Tensor::of({std::ssize(firsts)}, firsts));
  call.set(2, Tensor::of({std::ssize(inverse)}, inverse));
  call.set(3, Tensor::of({std::ssize(counts)}, counts));
}

void infer_non_max_suppression(Inference& call) { call.set_tensor(0, DType::kI64, Shape{Dim(), 3}); }

}  // namespace

std::vector<Semantics> selection_semantics() {
  return {
      {"Compress", infer_compress, evaluate_compress}, {"NonMaxSuppression", infer_non_max_suppression},
      {"NonZero", infer_non_zero, evaluate_non_zero},  {"TopK", infer_top_k, evaluate_top_k},
      {"Unique", infer_unique, evaluate_unique},
  };
}

}  // namespace regraft::onnx
