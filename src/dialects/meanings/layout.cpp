// Operators that reorder, repeat or pad by position alone.

#include <algorithm>

#include "dialects/meanings/meanings.h"
#include "dialects/meanings/windows.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/movement.h"
#include "support/text.h"

namespace regraft::meanings {
namespace {

void transpose(Composer& call) {
  const std::optional<Dims> listed = onnx::list_operand(call, 1);
  std::optional<Extents> order = listed ? static_extents(*listed) : std::nullopt;
  if (!order) return call.set(described(call.dtype(0), listed ? std::optional(Shape(listed->size())) : std::nullopt));
  for (int64_t& axis : *order) axis = static_cast<int64_t>(onnx::normalize_axis(axis, order->size()));
  call.set(call.transpose(call.operand(0), *order));
}

/// An operand's pairs of (before, after), with `skipped` axes in front of them, in ONNX's order.
Dims pads_of(const Composer& call, size_t operand, size_t pairs, size_t skipped, size_t rank) {
  const Dims given = onnx::list_operand(call, operand).value_or(Dims(2 * pairs));
  if (given.size() != 2 * pairs) fail("operand {} has {} entries for {} axes", operand, given.size(), pairs);
  Dims pads(2 * rank, 0);
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].highest() < 0) fail("operand {} has a negative entry", operand);
    pads[i % 2 * rank + skipped + i / 2] = given[i];
  }
  return pads;
}

/// The stored number that stands for zero.
Facts padding_value(const Composer& call) {
  for (const Value* value : {call.node().result(), call.node().operand(0)}) {
    const Quantization* quantization = value != nullptr ? value->type.quantization.get() : nullptr;
    if (quantization == nullptr || quantization->zero_points.empty() || !is_integer(call.dtype(0))) continue;
    const std::vector<int64_t>& zeros = quantization->zero_points;
    if (std::ranges::count(zeros, zeros[0]) != std::ssize(zeros)) fail("it cannot pad with several zero points");
    return scalar_of(call.dtype(0), static_cast<double>(zeros[0]));
  }
  return Facts::of(onnx::zero_of(call.dtype(0)));
}

std::optional<Dims> pads_of_all_axes(const Composer& call) {
  const Dim rank = call.shape(0) ? Dim(std::ssize(*call.shape(0))) : onnx::size_along(call, 1, 0);
  if (!rank.is_static() || rank.value() > Facts::kMostElements / 2) return std::nullopt;
  return pads_of(call, 1, rank.value(), 0, rank.value());
}

void pad(Composer& call) {
  const std::optional<Dims> pads = pads_of_all_axes(call);
  if (!pads) return call.set_all(call.dtype(0));
  onnx::math::common_dtype(call, {0, 2}, onnx::math::Domain::kAny);
  const Facts fill = !call.evaluates() ? Facts() : call.has_operand(2) ? call.operand(2) : padding_value(call);
  call.set(call.apply("Pad", {call.operand(0), list_of(*pads), fill}));
}

void mirror_pad(Composer& call) {
  const std::optional<Dims> pads = pads_of_all_axes(call);
  if (!pads) return call.set_all(call.dtype(0));
  const std::string mode = call.string_or("mode", "REFLECT");
  if (mode != "REFLECT" && mode != "SYMMETRIC") fail("the mode '{}' is not known", printable(mode));
  const int64_t skip = mode == "REFLECT" ? 1 : 0;
  const size_t rank = pads->size() / 2;
  Shape shape = onnx::shape_of_rank(call, 0, rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    const Dim widest = max((*pads)[axis], (*pads)[rank + axis]);
    if (!widest.is(0) && less_equal(widest + skip, shape[axis]) == Answer::kNo) fail("axis {} is too short", axis);
    shape[axis] = shape[axis] + (*pads)[axis] + (*pads)[rank + axis];
  }
  call.set(call.make(call.dtype(0), shape, [&](const Extents& extents) {
    Tensor result = call.tensor(0);
    for (size_t axis = 0; axis < rank; ++axis) {
      const int64_t size = result.extents()[axis];
      Extents places = counting(-(*pads)[axis].value(), extents[axis] - (*pads)[axis].value());
      for (int64_t& at : places) at = at < 0 ? skip - 1 - at : at >= size ? 2 * size - 1 - skip - at : at;
      result = onnx::take(result, axis, places);
    }
    return result;
  }));
}

void move_blocks(Composer& call, std::string_view op) {
  const std::string format = call.string_or("data_format", "NHWC");
  if (format != "NHWC" && format != "NCHW") return call.refuse(call.dtype(0), "this data format");
  const bool is_last = format == "NHWC";
  const Facts moved = call.apply(op, {is_last ? call.transpose(call.operand(0), {0, 3, 1, 2}) : call.operand(0)},
                                 {{"blocksize", call.int_attribute("block_size")}});
  call.set(is_last ? call.transpose(moved, {0, 2, 3, 1}) : moved);
}

/// What SpaceToBatchND and its inverse share. The space is split as (batch, size 1, block 1, size 2, ..., rest).
struct Blocks {
  Extents sizes;
  Dim count = 1;
  Dims pads;

  /// From the split space to (block 1, block 2, ..., batch, size 1, size 2, ..., rest).
  Extents order;
};

std::optional<Blocks> blocks_of(const Composer& call) {
  const std::optional<Extents> sizes = onnx::numbers_operand(call, 1);
  if (!sizes || !call.shape(0)) return std::nullopt;
  const int64_t rank = std::ssize(*call.shape(0));
  const int64_t count = std::ssize(*sizes);
  if (count >= rank) fail("it has {} block sizes for rank {}", count, rank);
  Blocks blocks{*sizes, element_count(shape_of(*sizes)), pads_of(call, 2, count, 1, rank), {}};
  if (std::ranges::any_of(*sizes, [](int64_t size) { return size < 1; })) fail("a block size is not positive");
  for (int64_t i = 0; i < count; ++i) blocks.order.push_back(2 * i + 2);
  blocks.order.push_back(0);
  for (int64_t i = 0; i < count; ++i) blocks.order.push_back(2 * i + 1);
  for (int64_t i = 2 * count + 1; i < rank + count; ++i) blocks.order.push_back(i);
  return blocks;
}

void space_to_batch(Composer& call) {
  const std::optional<Blocks> blocks = blocks_of(call);
  if (!blocks) return call.set_all(call.dtype(0));
  Shape shape = *call.shape(0);
  Shape split{shape[0]};
  shape[0] = shape[0] * blocks->count;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    const bool is_spatial = axis <= blocks->sizes.size();
    const Dim padded = shape[axis] + blocks->pads[axis] + blocks->pads[shape.size() + axis];
    if (is_spatial) shape[axis] = onnx::quotient(padded, blocks->sizes[axis - 1]);
    split.push_back(shape[axis]);
    if (is_spatial) split.emplace_back(blocks->sizes[axis - 1]);
  }
  call.set(call.make(call.dtype(0), shape, [&](const Extents&) {
    const Facts padded = call.apply("Pad", {call.operand(0), list_of(blocks->pads), padding_value(call)});
    return call.transpose(call.reshape(padded, split), blocks->order).constant;
  }));
}

void batch_to_space(Composer& call) {
  const std::optional<Blocks> blocks = blocks_of(call);
  if (!blocks) return call.set_all(call.dtype(0));
  Shape whole = *call.shape(0);
  whole[0] = onnx::quotient(whole[0], blocks->count);
  Shape split = shape_of(blocks->sizes);
  split.insert(split.end(), whole.begin(), whole.end());
  for (size_t i = 0; i < blocks->sizes.size(); ++i) whole[i + 1] = whole[i + 1] * blocks->sizes[i];
  Dims crops = blocks->pads;
  for (Dim& crop : crops) crop = crop * -1;
  Facts space = call.make(call.dtype(0), whole, [&](const Extents&) {
    return call.transpose(call.reshape(call.operand(0), split), inverse(blocks->order)).constant;
  });
  call.set(call.apply("Pad", {space, list_of(crops)}));
}

void reverse_sequence(Composer& call) {
  call.set(call.make(call.dtype(0), call.shape(0), [&](const Extents& extents) {
    const Extents named{call.int_or("batch_dim", 0), call.int_attribute("seq_dim")};
    const std::vector<size_t> first = onnx::normalize_axes(named, extents.size());
    Extents order(first.begin(), first.end());
    for (const int64_t axis : counting(0, std::ssize(extents))) {
      if (axis != order[0] && axis != order[1]) order.push_back(axis);
    }
    const Facts reversed = call.apply("ReverseSequence", {call.transpose(call.operand(0), order), call.operand(1)},
                                      {{"batch_axis", int64_t{0}}, {"time_axis", int64_t{1}}});
    return call.transpose(reversed, inverse(order)).constant;
  }));
}

/// Keeps so many diagonals below and above the main one; a negative number keeps all.
void band_part(Composer& call) {
  onnx::math::require_least_rank(call, 0, 2);
  const Dim below = onnx::math::single_integer(call, 1);
  const Dim above = onnx::math::single_integer(call, 2);
  call.set(call.make(call.dtype(0), call.shape(0), [&](const Extents&) {
    Facts band = call.operand(0);
    if (below.lowest() >= 0) band = call.apply("Trilu", {band, list_of({below * -1})});
    if (above.lowest() >= 0) band = call.apply("Trilu", {band, list_of({above})}, {{"upper", int64_t{0}}});
    return band.constant;
  }));
}

}  // namespace

Meanings layout_meanings() {
  constexpr OnCodes kMoves = OnCodes::kMoves;
  return {
      {"BatchToSpaceND", "BATCH_TO_SPACE_ND", batch_to_space, 0, kMoves},
      {"DepthToSpace", "DEPTH_TO_SPACE", [](Composer& call) { move_blocks(call, "DepthToSpace"); }, 0, kMoves},
      {"MatrixBandPart", "", band_part},
      {"MirrorPad", "MIRROR_PAD", mirror_pad, 0, kMoves},
      {"Pad PadV2", "PAD PADV2", pad, 0, kMoves},
      {"ReverseSequence", "REVERSE_SEQUENCE", reverse_sequence, 0, kMoves},
      {"SpaceToBatchND", "SPACE_TO_BATCH_ND", space_to_batch, 0, kMoves},
      {"SpaceToDepth", "SPACE_TO_DEPTH", [](Composer& call) { move_blocks(call, "SpaceToDepth"); }, 0, kMoves},
      {.tf = "Tile", .tfl = "TILE", .traits = Op::kTotal, .on_codes = kMoves, .onnx = "Tile"},
      {"Transpose", "TRANSPOSE", transpose, Op::kTotal, kMoves},
  };
}

}  // namespace regraft::meanings
