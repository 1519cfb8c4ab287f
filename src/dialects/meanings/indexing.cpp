// Operators that read, write or find elements at positions which a tensor holds.

#include <algorithm>
#include <array>

#include "dialects/meanings/meanings.h"
#include "dialects/meanings/windows.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/movement.h"

namespace regraft::meanings {
namespace {

/// Indices do not count from the end, as they do in ONNX.
const Facts& indices_operand(const Composer& call, size_t index) {
  onnx::math::common_dtype(call, {index}, onnx::math::Domain::kInteger);
  if (call.evaluates()) {
    for (const int64_t position : call.tensor(index).integers()) {
      if (position < 0) fail("index {} is out of range", position);
    }
  }
  return call.operand(index);
}

void gather_along(Composer& call, std::optional<int64_t> given_axis) {
  const Facts& indices = indices_operand(call, 1);
  if (!given_axis || !call.shape(0) || !call.shape(1)) return call.set_all(call.dtype(0));
  const Shape& input = *call.shape(0);
  const Shape& picks = *call.shape(1);
  const auto axis = static_cast<int64_t>(onnx::normalize_axis(*given_axis, input.size()));
  int64_t batch_axes = call.int_or("batch_dims", 0);
  if (batch_axes < 0) batch_axes += std::ssize(picks);
  if (batch_axes == 0) return call.set(call.apply("Gather", {call.operand(0), indices}, {{"axis", axis}}));
  if (batch_axes < 0 || batch_axes > std::min(axis, std::ssize(picks))) fail("batch_dims is out of range");
  Shape shape = input;
  for (int64_t i = 0; i < batch_axes; ++i) shape[i] = onnx::same_size(input[i], picks[i]);
  shape.insert(shape.erase(shape.begin() + axis), picks.begin() + batch_axes, picks.end());
  call.set(call.make(call.dtype(0), shape, [&](const Extents& extents) {
    const int64_t batch = onnx::extent_product(extents, 0, batch_axes);
    Dims folded(input.begin() + batch_axes - 1, input.end());
    folded[0] = batch;
    const Tensor items = call.reshape(call.operand(0), folded).constant;
    const Tensor rows = call.reshape(indices, {batch, -1}).constant;
    std::vector<Tensor> parts(batch);
    for (int64_t i = 0; i < batch; ++i) {
      const Facts item = Facts::of(onnx::pick_along(items, 0, i));
      const Facts row = Facts::of(onnx::pick_along(rows, 0, i));
      parts[i] = call.apply("Gather", {item, row}, {{"axis", axis - batch_axes}}).constant;
    }
    return onnx::stack(std::move(parts), 0);
  }));
}

void look_up_embedding(Composer& call) {
  call.set(call.apply("Gather", {call.operand(1), indices_operand(call, 0)}, {{"axis", int64_t{0}}}));
}

void gather_tuples(Composer& call) { call.set(call.apply("GatherND", {call.operand(0), indices_operand(call, 1)})); }

void scatter_into(Composer& call, const Facts& data, size_t indices, const char* reduction) {
  call.set(call.apply("ScatterND", {data, indices_operand(call, indices), call.operand(indices + 1)},
                      {{"reduction", std::string(reduction)}}));
}

void scatter_into_zeros(Composer& call) {
  scatter_into(call, call.apply("Expand", {scalar_of(call.dtype(1), 0), call.operand(2)}), 0, "add");
}

/// Combines the slices that have the same id. Those with a negative id count for nothing.
void reduce_segments(Composer& call, Dim count, const char* reduction, double start) {
  onnx::math::common_dtype(call, {1}, onnx::math::Domain::kInteger);
  if (!call.shape(0) || !call.shape(1)) return call.set_all(call.dtype(0));
  Shape shape = *call.shape(0);
  const Shape& ids = *call.shape(1);
  if (ids.size() > shape.size() || equal(ids, std::span(shape).first(ids.size())) == Answer::kNo) {
    fail("its ids do not fit its data");
  }
  shape.insert(shape.erase(shape.begin(), shape.begin() + std::ssize(ids)), count);
  call.set(call.make(call.dtype(0), shape, [&](const Extents& extents) {
    Extents targets = call.tensor(1).integers();
    for (int64_t& id : targets) {
      if (id >= extents[0]) fail("the id {} is out of range", id);
      if (id < 0) id = extents[0];
    }
    const Dim width = element_count(std::span(shape).subspan(1));
    const Facts rows = call.apply("Expand", {scalar_of(call.dtype(0), start), list_of({count + 1, width})});
    const Facts terms = call.reshape(call.operand(0), {std::ssize(targets), width});
    const Facts totals =
        call.apply("ScatterND", {rows, Facts::of(Tensor::of({std::ssize(targets), 1}, targets)), terms},
                   {{"reduction", std::string(reduction)}});
    return onnx::slice_along(totals.constant, 0, 0, extents[0]);
  }));
}

void sum_sorted_segments(Composer& call) {
  const std::optional<Extents> ids = indices_operand(call, 1).integers();
  if (ids && !std::ranges::is_sorted(*ids)) fail("its ids are not sorted");
  reduce_segments(call, !ids ? Dim() : ids->empty() ? Dim(0) : Dim(ids->back()) + 1, "add", 0);
}

void reduce_unsorted_segments(Composer& call, const char* reduction, double start) {
  reduce_segments(call, onnx::math::single_integer(call, 2), reduction, start);
}

void invert_permutation(Composer& call) {
  const std::optional<Extents> order = indices_operand(call, 0).integers();
  const Shape shape = onnx::shape_of_rank(call, 0, 1);
  if (!order) return call.set(described(call.dtype(0), shape));
  const std::vector<size_t> places = onnx::normalize_axes(*order, order->size());
  const Extents undone = inverse(Extents(places.begin(), places.end()));
  call.set(integers_of(shape_of(undone), {std::ssize(undone)}, call.dtype(0)));
}

/// Gives the chosen boxes, for the later version their scores too, and how many of them count.
void suppress_boxes(Composer& call) {
  const bool pads = call.int_or("pad_to_max_output_size", 1) != 0;
  const Dim count = pads ? onnx::math::single_integer(call, 2) : Dim();
  const size_t last = call.operand_count() > 5 ? 2 : 1;
  call.set_tensor(0, DType::kI32, Shape{count});
  call.set_tensor(1, call.dtype(1), Shape{count});
  call.set_tensor(last, DType::kI32, Shape());
}

/// An index outside the depth, negative ones too, selects nothing.
void one_hot(Composer& call) {
  std::optional<Shape> shape = call.shape(0);
  const DType dtype = onnx::math::common_dtype(call, {2, 3}, onnx::math::Domain::kAny);
  if (!shape) return call.set_all(dtype);
  const auto axis = static_cast<int64_t>(onnx::normalize_axis(call.int_or("axis", -1), shape->size() + 1));
  shape->insert(shape->begin() + axis, onnx::math::single_integer(call, 1));
  call.set(call.make(dtype, shape, [&](const Extents& extents) {
    Extents along(extents.size(), 1);
    along[axis] = extents[axis];
    const Facts indices = call.apply("Unsqueeze", {call.cast(call.operand(0), DType::kI64), list_of({axis})});
    const Facts hits = call.apply("Equal", {indices, Facts::of(Tensor::of(along, counting(0, extents[axis])))});
    return call.apply("Where", {hits, call.reshape(call.operand(2), {}), call.reshape(call.operand(3), {})}).constant;
  }));
}

void find_true(Composer& call) {
  const std::optional<int64_t> rank = call.type(0).rank();
  if (!call.evaluates()) return call.set(described(DType::kI64, Shape{Dim(), rank ? Dim(*rank) : Dim()}));
  call.set(call.transpose(call.apply("NonZero", {call.operand(0)}), {1, 0}));
}

void top_k(Composer& call) {
  onnx::math::require_single(call, 1);
  const Facts k = call.has_operand(1) ? call.operand(1) : list_of({call.int_attribute("k")});
  const std::array<Given, 2> operands{call.operand(0), k};
  const std::vector<Facts> found = call.apply_many("TopK", operands, {{"sorted", call.int_or("sorted", 1)}}, 2);
  call.set(found[0]);
  call.set(call.cast(found[1], call.chosen_dtype({"index_type"}, DType::kI32, 1)), 1);
}

void unique(Composer& call) {
  const std::array<Given, 1> operands{call.operand(0)};
  const std::vector<Facts> found = call.apply_many("Unique", operands, {{"sorted", int64_t{0}}}, 3);
  call.set(found[0]);
  call.set(call.cast(found[2], call.chosen_dtype({"out_idx", "idx_out_type"}, DType::kI32, 1)), 1);
}

}  // namespace

Meanings indexing_meanings() {
  constexpr OnCodes kMoves = OnCodes::kMoves;
  return {
      {"", "EMBEDDING_LOOKUP", look_up_embedding, 0, OnCodes::kKeepsScale, 1},
      {"Gather", "GATHER", [](Composer& call) { gather_along(call, call.int_or("axis", 0)); }, 0, kMoves},
      {"GatherNd", "GATHER_ND", gather_tuples, 0, kMoves},
      {"GatherV2", "", [](Composer& call) { gather_along(call, call.number(2)); }},
      {"InvertPermutation", "", invert_permutation},
      {"OneHot", "ONE_HOT", one_hot, 0, kMoves, 2},
      {"ScatterNd", "SCATTER_ND", scatter_into_zeros, 0, OnCodes::kComputes, 1},
      {"SegmentSum", "SEGMENT_SUM", sum_sorted_segments},
      {"TensorScatterAdd", "", [](Composer& call) { scatter_into(call, call.operand(0), 1, "add"); }},
      {"TensorScatterUpdate", "", [](Composer& call) { scatter_into(call, call.operand(0), 1, "none"); }},
      {"TopK TopKV2", "TOPK_V2", top_k, 0, kMoves},
      {"Unique", "UNIQUE", unique, 0, kMoves},
      {"UnsortedSegmentProd", "UNSORTED_SEGMENT_PROD",
       [](Composer& call) { reduce_unsorted_segments(call, "mul", 1); }},
      {"UnsortedSegmentSum", "UNSORTED_SEGMENT_SUM", [](Composer& call) { reduce_unsorted_segments(call, "add", 0); }},
      {"Where", "WHERE", find_true, 0, OnCodes::kIgnores},
      inferred("NonMaxSuppressionV4 NonMaxSuppressionV5", "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5",
               suppress_boxes),
  };
}

}  // namespace regraft::meanings
