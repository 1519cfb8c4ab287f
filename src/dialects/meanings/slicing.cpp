// Operators that cut a tensor along its axes, or join several.

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "dialects/meanings/meanings.h"
#include "dialects/onnx/ops/operands.h"

namespace regraft::meanings {
namespace {

constexpr int64_t kPastTheEnd = std::numeric_limits<int64_t>::max();
constexpr int64_t kBeforeTheStart = std::numeric_limits<int64_t>::min();

/// The operands of ONNX's Slice.
struct Cuts {
  Dims starts;
  Dims ends;
  Dims axes;
  Dims steps;

  void add(size_t axis, Dim start, Dim end, Dim step = 1) {
    starts.push_back(start);
    ends.push_back(end);
    axes.emplace_back(static_cast<int64_t>(axis));
    steps.push_back(step);
  }

  Facts of(const Composer& call, const Facts& x) const {
    return call.apply("Slice", {x, list_of(starts), list_of(ends), list_of(axes), list_of(steps)});
  }
};

/// Adds Python's `[start:end:step]`, where a missing bound is the end of the axis.
void add_range(Cuts& cuts, size_t axis, Dim size, std::optional<Dim> start, std::optional<Dim> end, Dim step) {
  if (step.highest() >= 0) return cuts.add(axis, start.value_or(0), end.value_or(kPastTheEnd), step);
  // Going back from before the first element gives nothing, where ONNX gives that element.
  if (start && start->lowest() < -1) {
    const Answer inside = less_equal(0, size + *start);
    if (inside == Answer::kNo) return cuts.add(axis, 0, 0);
    if (inside == Answer::kUnknown) start = Dim();
  }
  if (end && end->lowest() >= Dim::kLargestSymbol) return cuts.add(axis, 0, 0);
  cuts.add(axis, start.value_or(-1), end.value_or(kBeforeTheStart), step);
}

void add_index(Cuts& cuts, size_t axis, Dim size, Dim index) {
  if (index.is_static() && size.is_static()) onnx::normalize_index(index.value(), size.value());
  cuts.add(axis, index, index.is(-1) ? Dim(kPastTheEnd) : index + 1);
}

void strided_slice(Composer& call) {
  const std::optional<Dims> begins = onnx::list_operand(call, 1);
  const std::optional<Dims> ends = onnx::list_operand(call, 2);
  const std::optional<Dims> strides = onnx::list_operand(call, 3);
  if (!call.shape(0) || !begins || !ends || !strides) return call.set_all(call.dtype(0));
  const Shape& input = *call.shape(0);
  const size_t count = begins->size();
  if (ends->size() != count || strides->size() != count) fail("begin, end and strides differ in length");
  if (count > 31) fail("it has more than 31 indices");
  const auto mask = [&](std::string_view name) {
    return static_cast<uint64_t>(call.int_or(name, 0)) & ((uint64_t{1} << count) - 1);
  };
  const uint64_t open_begins = mask("begin_mask");
  const uint64_t open_ends = mask("end_mask");
  const uint64_t ellipsis = mask("ellipsis_mask");
  const uint64_t added = mask("new_axis_mask") & ~ellipsis;
  const uint64_t shrunk = mask("shrink_axis_mask");
  if (std::popcount(ellipsis) > 1) fail("it has more than one ellipsis");
  const size_t named = count - std::popcount(ellipsis | added);
  if (named > input.size()) fail("it has {} indices for rank {}", named, input.size());
  const bool is_lite = call.node().op().domain == "tfl";

  Cuts cuts;
  Dims dropped_axes;
  Dims added_axes;
  size_t axis = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto in = [i](uint64_t bits) { return ((bits >> i) & 1U) != 0; };
    const Dim begin = (*begins)[i];
    if (in(ellipsis)) {
      axis += input.size() - named;
    } else if (in(added)) {
      added_axes.emplace_back(static_cast<int64_t>(axis - dropped_axes.size() + added_axes.size()));
    } else if (in(shrunk)) {
      if ((*strides)[i].highest() <= 0) fail("a single index needs a positive stride");
      // TensorFlow ignores the mask here, and TFLite does not.
      add_index(cuts, axis, input[axis], is_lite && in(open_begins) ? Dim(0) : begin);
      dropped_axes.emplace_back(static_cast<int64_t>(axis++));
    } else {
      const Dim end = call.flag("offset") ? begin + (*ends)[i] : (*ends)[i];
      add_range(cuts, axis, input[axis], in(open_begins) ? std::nullopt : std::optional(begin),
                in(open_ends) ? std::nullopt : std::optional(end), (*strides)[i]);
      ++axis;
    }
  }
  Facts result = cuts.of(call, call.operand(0));
  if (!dropped_axes.empty()) result = call.apply("Squeeze", {result, list_of(dropped_axes)});
  if (!added_axes.empty()) result = call.apply("Unsqueeze", {result, list_of(added_axes)});
  call.set(std::move(result));
}

void slice(Composer& call) {
  const std::optional<Dims> begins = onnx::list_operand(call, 1);
  const std::optional<Dims> sizes = onnx::list_operand(call, 2);
  if (!begins || !sizes) return call.set_all(call.dtype(0));
  if (begins->size() != sizes->size()) fail("begin and size differ in length");
  Shape shape = onnx::shape_of_rank(call, 0, begins->size());
  Cuts cuts;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim begin = (*begins)[axis];
    const Dim given = (*sizes)[axis];
    const Dim size = given.is(-1) ? shape[axis] - begin : given.lowest() >= 0 ? given : Dim();
    if (begin.highest() < 0 || given.highest() < -1 || size.highest() < 0 ||
        less_equal(size, shape[axis] - begin) == Answer::kNo) {
      fail("the slice leaves axis {}", axis);
    }
    cuts.add(axis, begin, begin + size);
    shape[axis] = size;
  }
  Facts result = cuts.of(call, call.operand(0));
  if (!result.type.extents()) result.type.shape = std::move(shape);
  call.set(std::move(result));
}

void reverse(Composer& call) {
  const std::optional<Extents> axes = onnx::numbers_operand(call, 1);
  if (!axes || !call.shape(0)) return call.set(described(call.dtype(0), call.shape(0)));
  Cuts cuts;
  for (const size_t axis : onnx::normalize_axes(*axes, call.shape(0)->size())) cuts.add(axis, -1, kBeforeTheStart, -1);
  Facts result = cuts.of(call, call.operand(0));
  result.type.shape = call.shape(0);
  call.set(std::move(result));
}

void set_parts(Composer& call, const Facts& x, int64_t axis, Given sizes, bool drops_axis = false) {
  const std::array<Given, 2> operands{x, sizes};
  std::vector<Facts> parts = call.apply_many("Split", operands, {{"axis", axis}}, call.result_count());
  const Facts axes = list_of({axis});
  for (size_t i = 0; i < parts.size(); ++i) {
    call.set(drops_axis ? call.apply("Squeeze", {parts[i], axes}) : std::move(parts[i]), i);
  }
}

void split(Composer& call) {
  const std::optional<int64_t> axis = call.number(0);
  if (!axis) return call.set_all(call.dtype(1));
  set_parts(call, call.operand(1), *axis, {});
}

/// One size may be -1, for the rest.
void split_unevenly(Composer& call) {
  const std::optional<int64_t> axis = call.number(2);
  if (!axis) return call.set_all(call.dtype(0));
  const std::optional<Extents> numbers = call.operand(1).integers();
  Dims sizes = numbers ? shape_of(*numbers) : onnx::list_operand(call, 1).value_or(Dims(call.result_count()));
  for (Dim& size : sizes) size = size.is_static() || size.lowest() >= 0 ? size : Dim();
  if (const auto rest = std::ranges::find(sizes, Dim(-1)); rest != sizes.end()) {
    *rest = onnx::size_along(call, 0, *axis) - std::accumulate(sizes.begin(), sizes.end(), Dim(1));
  }
  set_parts(call, call.operand(0), *axis, list_of(sizes));
}

void unpack(Composer& call) {
  const int64_t axis = call.int_or("axis", 0);
  onnx::same_size(onnx::size_along(call, 0, axis), static_cast<int64_t>(call.result_count()));
  if (call.result_count() > 0) set_parts(call, call.operand(0), axis, {}, true);
}

void join(Composer& call, std::span<const Given> parts, std::optional<int64_t> axis) {
  if (!axis) return call.set_all(parts[0].facts->type.dtype);
  call.set(std::move(call.apply_many("Concat", parts, {{"axis", *axis}}, 1)[0]));
}

void pack(Composer& call) {
  const int64_t axis = call.int_or("axis", 0);
  const Facts axes = list_of({axis});
  std::vector<Facts> parts;
  for (const Given part : call.operands(0, call.operand_count())) {
    parts.push_back(call.apply("Unsqueeze", {part, axes}));
  }
  join(call, std::vector<Given>(parts.begin(), parts.end()), axis);
}

void concatenate_axis_first(Composer& call) { join(call, call.operands(1, call.operand_count()), call.number(0)); }

void concatenate_axis_last(Composer& call) {
  const size_t last = call.operand_count() - 1;
  join(call, call.operands(0, last), call.number(last));
}

void concatenate(Composer& call) {
  if (call.evaluates()) {
    const auto quantization_of = [](const Value* value) {
      return value != nullptr && value->type.quantization ? *value->type.quantization : Quantization();
    };
    for (const Value* part : call.node().operands()) {
      if (quantization_of(part) != quantization_of(call.node().result())) fail("rescaling is not implemented");
    }
  }
  join(call, call.operands(0, call.operand_count()), call.int_or("axis", 0));
}

}  // namespace

Meanings slicing_meanings() {
  constexpr OnCodes kMoves = OnCodes::kMoves;
  return {
      {"Concat", "", concatenate_axis_first},
      {"ConcatV2", "", concatenate_axis_last, Op::kTotal},
      {"", "CONCATENATION", concatenate, 0, kMoves},
      {"Pack", "PACK", pack, Op::kTotal | Op::kAxesOfResult, kMoves},
      {"ReverseV2", "REVERSE_V2", reverse, Op::kTotal, kMoves},
      {"Slice", "SLICE", slice, Op::kTotal, kMoves},
      {"Split", "SPLIT", split, 0, kMoves, 1},
      {"SplitV", "SPLIT_V", split_unevenly, 0, kMoves},
      {"StridedSlice", "STRIDED_SLICE", strided_slice, Op::kTotal, kMoves},
      {"Unpack", "UNPACK", unpack, 0, kMoves},
  };
}

}  // namespace regraft::meanings
