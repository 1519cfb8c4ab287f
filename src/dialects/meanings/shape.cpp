// Operators that read, change or fill a shape.

#include <algorithm>

#include "dialects/meanings/meanings.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/operands.h"

namespace regraft::meanings {
namespace {

DType size_dtype(const Composer& call) {
  const DType dtype = call.chosen_dtype({"out_type"}, DType::kI32);
  if (!is_integer(dtype)) fail("a size cannot be {}", to_string(dtype));
  return dtype;
}

/// A size that does not fit the dtype is an error when the node runs, so a symbolic one is kept.
void set_sizes(Composer& call, const Dims& sizes, const Extents& extents, size_t result = 0) {
  Facts facts = integers_of(sizes, extents, size_dtype(call));
  if (!facts.elements || result >= call.result_count()) return call.set(std::move(facts), result);
  call.results()[result] = std::move(facts);
}

void read_shapes(Composer& call) {
  for (size_t i = 0; i < call.operand_count(); ++i) {
    if (const std::optional<Shape>& shape = call.shape(i)) {
      set_sizes(call, *shape, {std::ssize(*shape)}, i);
    } else {
      call.set_tensor(i, size_dtype(call), Shape(1));
    }
  }
}

void read_size(Composer& call) { set_sizes(call, {call.shape(0) ? element_count(*call.shape(0)) : Dim()}, {}); }

void read_rank(Composer& call) {
  const std::optional<int64_t> rank = call.type(0).rank();
  set_sizes(call, {rank ? Dim(*rank) : Dim()}, {});
}

void expand_dims(Composer& call) {
  onnx::math::require_single(call, 1);
  call.set(call.apply("Unsqueeze", {call.operand(0), call.operand(1)}));
}

void squeeze(Composer& call) {
  Extents axes = call.ints_or("squeeze_dims");
  if (axes.empty() || !call.shape(0)) return call.set(call.apply("Squeeze", {call.operand(0)}));
  for (int64_t& axis : axes) axis = static_cast<int64_t>(onnx::normalize_axis(axis, call.shape(0)->size()));
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  call.set(call.apply("Squeeze", {call.operand(0), list_of(shape_of(axes))}));
}

Facts filled(const Composer& call, const Facts& value, const Facts& shape) {
  return call.apply("Expand", {call.reshape(value, {}), shape});
}

void fill_like(Composer& call, double value) {
  if (!call.shape(0)) return call.set_all(call.dtype(0));
  call.set(filled(call, scalar_of(call.dtype(0), value), list_of(*call.shape(0))));
}

void broadcast_to(Composer& call) {
  const std::optional<Dims> target = onnx::list_operand(call, 1);
  onnx::math::require_broadcasts_to(call, 0, target);
  Facts result = call.apply("Expand", {call.operand(0), call.operand(1)});
  if (target && !result.type.extents()) result.type.shape = target;
  call.set(std::move(result));
}

void broadcast_shapes(Composer& call) {
  const std::optional<Dims> a = onnx::list_operand(call, 0);
  const std::optional<Dims> b = onnx::list_operand(call, 1);
  const DType dtype = onnx::math::common_dtype(call, onnx::math::Domain::kInteger);
  if (!a || !b || dtype == DType::kUnknown) return call.set(described(dtype, Shape(1)));
  const Shape both = onnx::math::broadcast_or_fail(*a, *b);
  if (std::ranges::any_of(both, [](Dim size) { return size.highest() < 0; })) fail("a size is negative");
  call.set(integers_of(both, {std::ssize(both)}, dtype));
}

void range(Composer& call) {
  for (size_t i = 0; i < 3; ++i) onnx::math::require_single(call, i);
  onnx::math::common_dtype(call, onnx::math::Domain::kNumber);
  call.set(call.apply("Range", {call.operand(0), call.operand(1), call.operand(2)}));
}

void bit_cast(Composer& call) {
  const DType to = call.chosen_dtype({"type"}, DType::kUnknown);
  const int from_bits = bit_width(call.dtype(0));
  const int to_bits = bit_width(to);
  std::optional<Shape> shape = call.shape(0);
  if (from_bits < 8 || to_bits < 8 || to == DType::kBool) return call.refuse(to, "this reinterpretation");
  if (shape && from_bits > to_bits) shape->emplace_back(from_bits / to_bits);
  if (shape && from_bits < to_bits) {
    onnx::same_size(onnx::size_along(call, 0, -1), to_bits / from_bits);
    shape->pop_back();
  }
  call.set(call.make(to, shape, [&](const Extents& all) { return Tensor::copy_of(to, all, call.tensor(0).bytes()); }));
}

}  // namespace

Facts reshaped_to(const Composer& call, const Facts& x, const Facts& target) {
  return call.apply("Reshape", {x, target}, {{"allowzero", int64_t{1}}});
}

Meanings shape_meanings() {
  constexpr OnCodes kIgnores = OnCodes::kIgnores;
  constexpr OnCodes kMoves = OnCodes::kMoves;
  return {
      {"Bitcast", "BITCAST", bit_cast, 0, kIgnores},
      {"BroadcastArgs", "BROADCAST_ARGS", broadcast_shapes},
      {"BroadcastTo", "BROADCAST_TO", broadcast_to, Op::kTotal, kMoves},
      {"ExpandDims", "EXPAND_DIMS", expand_dims, Op::kReshapes | Op::kAxesOfResult, kMoves},
      {"Fill", "FILL", [](Composer& call) { call.set(filled(call, call.operand(1), call.operand(0))); }, 0, kMoves, 1},
      {"OnesLike", "", [](Composer& call) { fill_like(call, 1); }},
      {"Range", "RANGE", range},
      {"Rank", "RANK", read_rank, 0, kIgnores},
      {"Reshape", "", [](Composer& call) { call.set(reshaped_to(call, call.operand(0), call.operand(1))); },
       Op::kReshapes},
      {"Shape ShapeN", "SHAPE", read_shapes, 0, kIgnores},
      {"Size", "", read_size},
      {"Squeeze", "SQUEEZE", squeeze, Op::kReshapes, kMoves},
      {"ZerosLike", "ZEROS_LIKE", [](Composer& call) { fill_like(call, 0); }},
  };
}

}  // namespace regraft::meanings
