// Operators that cut a tensor along its axes, or join several.

#include <algorithm>
#include <limits>
#include <numeric>

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/families.h"
#include "dialects/onnx/ops/structure/movement.h"

namespace regraft::onnx {
namespace {

/// Beyond any tensor's size, and small enough to calculate with.
constexpr int64_t kFarthest = int64_t{1} << 56;

/// What Slice keeps of one axis. `first` means something only if `count` is a positive number.
struct Cut {
  Dim first;
  Dim count;
  int64_t step = 1;
};

Dim within_reach(Dim bound) { return bound.is_static() ? std::clamp(bound.value(), -kFarthest, kFarthest) : bound; }

/// Exporters write "to the end" as a huge number.
bool is_beyond(Dim bound, Dim size) { return !size.is_static() && bound.lowest() >= Dim::kLargestSymbol; }
bool is_before(Dim bound, Dim size) { return !size.is_static() && bound.highest() <= -Dim::kLargestSymbol; }

/// A size is never negative, whatever the limits of its expression say, so neither is a bound from its middle on.
bool counts_from_start(Dim bound, Dim size) {
  if (bound.is_static() || bound.lowest() >= 0) return bound.lowest() >= 0;
  return equal(bound, size) == Answer::kYes || less_equal(size, bound * 2 + 1) == Answer::kYes;
}

Dim at_least_zero(Dim count, Dim size) { return count == size ? size : max(count, 0); }

Cut forward_cut(Dim size, Dim start, Dim end, int64_t step) {
  if (is_beyond(start, size) || is_before(end, size)) return {0, 0};
  if (is_before(start, size)) start = 0;
  Dim stop;
  if (counts_from_start(end, size)) stop = is_beyond(end, size) ? size : min(end, size);
  if (end.highest() < 0) stop = size + end;
  if (counts_from_start(start, size)) return {start, ceil_div(at_least_zero(stop - start, size), step), step};
  if (start.highest() >= 0) return {};
  return {max(size + start, 0), ceil_div(at_least_zero(min(stop, stop - size - start), size), step), step};
}

Cut backward_cut(Dim size, Dim start, Dim end, int64_t step) {
  const Dim last = size - 1;
  Dim first;
  if (counts_from_start(start, size)) first = is_beyond(start, size) ? last : min(start, last);
  if (start.highest() < 0) first = start.is(-1) ? last : min(is_before(start, size) ? 0 : max(size + start, 0), last);
  Dim stop;
  if (counts_from_start(end, size)) stop = end;
  if (end.highest() < 0) stop = is_before(end, size) ? -1 : max(size + end, -1);
  return {first, ceil_div(at_least_zero(first - stop, size), -step), step};
}

Cut cut_of(Dim size, Dim start, Dim end, Dim step) {
  if (step.is(0)) fail("a step is 0");
  if (!step.is_static()) return {};
  const int64_t stride = within_reach(step).value();
  if (stride > 0) return forward_cut(size, within_reach(start), within_reach(end), stride);
  // By the specification these ends give nothing, but ONNX Runtime goes back to the first element.
  if (end.is(std::numeric_limits<int32_t>::max()) || end.is(std::numeric_limits<int64_t>::max())) return {};
  return backward_cut(size, within_reach(start), within_reach(end), stride);
}

/// One cut for each axis of the input. `list` gives the entries of an operand.
std::vector<Cut> slice_cuts(const Call& call, const Shape& input, FunctionRef<std::optional<Dims>(size_t)> list) {
  std::vector<Cut> cuts(input.size());
  std::optional<Dims> starts = list(1);
  std::optional<Extents> axes;
  if (call.has_operand(3)) {
    if (const std::optional<Dims> given = list(3)) axes = static_extents(*given);
  } else if (starts) {
    axes.emplace(starts->size());
    std::iota(axes->begin(), axes->end(), 0);
  }
  if (!axes) return cuts;
  const Dims unknown(axes->size());
  if (!starts) starts = unknown;
  const Dims ends = list(2).value_or(unknown);
  const Dims steps = call.has_operand(4) ? list(4).value_or(unknown) : Dims(axes->size(), 1);
  if (starts->size() != axes->size() || ends.size() != axes->size() || steps.size() != axes->size()) {
    fail("starts, ends, axes and steps differ in length");
  }
  for (size_t i = 0; i < cuts.size(); ++i) cuts[i] = {0, input[i]};
  const std::vector<size_t> indices = normalize_axes(*axes, input.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    cuts[indices[i]] = cut_of(input[indices[i]], (*starts)[i], ends[i], steps[i]);
  }
  return cuts;
}

/// Nothing unless the cuts are all numbers.
std::optional<Walk> walk_of(const std::vector<Cut>& cuts, const std::optional<Extents>& extents) {
  if (!extents) return std::nullopt;
  Walk walk = Walk::over(*extents);
  for (size_t i = 0; i < cuts.size(); ++i) {
    if (!cuts[i].first.is_static() || !cuts[i].count.is_static()) return std::nullopt;
    walk.narrow(i, cuts[i].first.value(), cuts[i].count.value(), cuts[i].step);
  }
  return walk;
}

void infer_slice(Inference& call) {
  const std::optional<Shape>& input = call.shape(0);
  if (!input) return set_shape(call, std::nullopt);
  const std::vector<Cut> cuts = slice_cuts(call, *input, [&call](size_t i) { return list_operand(call, i); });
  Shape shape(cuts.size());
  std::ranges::transform(cuts, shape.begin(), &Cut::count);
  set_shape(call, std::move(shape));
  if (const std::optional<Dims> elements = flowing_elements(call, 0); elements && !elements->empty()) {
    if (const auto walk = walk_of(cuts, static_extents(*input))) call.set_elements(0, collect(*elements, *walk));
  }
}

void evaluate_slice(Evaluation& call) {
  const Tensor& input = call.tensor(0);
  const auto list = [&call](size_t i) { return Facts::of(call.tensor(i)).contents(); };
  const std::optional<Walk> walk = walk_of(slice_cuts(call, shape_of(input.extents()), list), input.extents());
  if (!walk) fail("runtimes disagree on these bounds");
  call.set(0, collect(input, *walk, walk->extents));
}

Dims given_split(const Inference& call, Dim total) {
  const size_t count = call.result_count();
  const Facts& split = call.operand(1);
  if (split.type.shape) same_size(element_count(*split.type.shape), static_cast<int64_t>(count));
  const std::optional<Extents> numbers = split.integers();
  Dims sizes = numbers ? shape_of(*numbers) : split.contents().value_or(Dims(count));
  same_size(total, std::accumulate(sizes.begin(), sizes.end(), Dim(0)));
  return sizes;
}

Dims even_split(const Inference& call, Dim total) {
  const auto count = static_cast<int64_t>(call.result_count());
  const bool last_may_be_short = call.has_attribute("num_outputs");
  if (last_may_be_short && call.int_attribute("num_outputs") != count) fail("num_outputs is not {}", count);
  const Dim size = last_may_be_short ? ceil_div(total, count) : quotient(total, count);
  Dims sizes(call.result_count(), size);
  if (last_may_be_short) sizes.back() = total - size * (count - 1);
  return sizes;
}

void infer_split(Inference& call) {
  if (call.result_count() == 0) fail("it has no results");
  const std::optional<Shape>& input = call.shape(0);
  if (!input) {
    for (size_t i = 0; i < call.result_count(); ++i) set_shape(call, std::nullopt, i);
    return;
  }
  const size_t axis = normalize_axis(call.int_attribute("axis"), input->size());
  const Dims sizes = call.has_operand(1) ? given_split(call, (*input)[axis]) : even_split(call, (*input)[axis]);
  for (size_t i = 0; i < sizes.size(); ++i) {
    Shape shape = *input;
    shape[axis] = sizes[i];
    set_shape(call, std::move(shape), i);
  }
  const std::optional<Dims> elements = flowing_elements(call, 0);
  const std::optional<Extents> extents = static_extents(*input);
  const std::optional<Extents> counts = static_extents(sizes);
  if (!elements || elements->empty() || !extents || !counts) return;
  int64_t first = 0;
  for (size_t i = 0; i < counts->size() && (*counts)[i] <= (*extents)[axis] - first; first += (*counts)[i++]) {
    Walk walk = Walk::over(*extents);
    walk.narrow(axis, first, (*counts)[i]);
    call.set_elements(i, collect(*elements, walk));
  }
}

void evaluate_split(Evaluation& call) {
  const Tensor& input = call.tensor(0);
  const size_t axis = normalize_axis(call.int_attribute("axis"), input.rank());
  int64_t first = 0;
  for (size_t i = 0; i < call.result_count(); ++i) {
    const int64_t count = call.result_extents(i)[axis];
    if (count > input.extents()[axis] - first) fail("the parts are longer than the axis");
    if (call.has_result(i)) call.set(i, slice_along(input, axis, first, count));
    first += count;
  }
}

/// An operand whose elements are not known still has its place among the others.
void concatenate_elements(Inference& call, const Shape& shape, size_t axis) {
  const Dim count = element_count(shape);
  const auto is_short = [](Dim size) {
    return size.is_static() && size.value() > 0 && size.value() <= Facts::kMostElements;
  };
  if (call.before_evaluation() || !is_short(count) || !std::ranges::all_of(shape, is_short)) return;
  const int64_t blocks = element_count(std::span(shape).first(axis)).value();
  const int64_t inner = element_count(std::span(shape).subspan(axis + 1)).value();
  Dims elements(static_cast<size_t>(count.value()));
  int64_t start = 0;
  for (size_t i = 0; i < call.operand_count(); ++i) {
    const Dim length = size_along(call, i, static_cast<int64_t>(axis));
    if (!length.is_static() || length.value() < 0 || length.value() > shape[axis].value() - start / inner) return;
    const int64_t run = length.value() * inner;
    if (const std::optional<Dims> part = call.operand(i).contents()) {
      for (int64_t block = 0; block < blocks; ++block) {
        std::copy_n(part->begin() + block * run, run, elements.begin() + block * shape[axis].value() * inner + start);
      }
    }
    start += run;
  }
  if (!std::ranges::all_of(elements, &Dim::is_unknown)) call.set_elements(0, std::move(elements));
}

void infer_concat(Inference& call) {
  DType dtype = call.dtype(0);
  std::optional<int64_t> rank;
  for (size_t i = 0; i < call.operand_count(); ++i) {
    if (dtype == DType::kUnknown) dtype = call.dtype(i);
    if (call.dtype(i) != DType::kUnknown && call.dtype(i) != dtype) fail("its operands differ in element type");
    if (!rank) rank = call.type(i).rank();
  }
  if (!rank) return call.set_tensor(0, dtype, std::nullopt);
  const size_t axis = normalize_axis(call.int_attribute("axis"), *rank);
  Shape shape(*rank);
  shape[axis] = 0;
  for (size_t i = 0; i < call.operand_count(); ++i) {
    const Shape part = shape_of_rank(call, i, shape.size());
    for (size_t j = 0; j < shape.size(); ++j) shape[j] = j == axis ? shape[j] + part[j] : same_size(shape[j], part[j]);
  }
  call.set_tensor(0, dtype, shape);
  if (is_integer(dtype) || dtype == DType::kBool) concatenate_elements(call, shape, axis);
}

void evaluate_concat(Evaluation& call) {
  std::vector<Tensor> parts(call.operand_count());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = call.tensor(i);
  call.set(0, concatenate(parts, normalize_axis(call.int_attribute("axis"), parts[0].rank())));
}

}  // namespace

std::vector<Semantics> slicing_semantics() {
  return {
      {"Concat", infer_concat, evaluate_concat, Op::kTotal},
      {"Slice", infer_slice, evaluate_slice, Op::kTotal},
      {"Split", infer_split, evaluate_split, Op::kTotal},
  };
}

}  // namespace regraft::onnx
