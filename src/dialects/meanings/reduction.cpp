// Operators that combine the elements along some axes.

#include <algorithm>

#include "dialects/meanings/meanings.h"
#include "dialects/onnx/ops/operands.h"
#include "support/error.h"

namespace regraft::meanings {
namespace {

/// An empty list of axes reduces none, and TFLite takes an axis that is listed twice.
void reduce(Composer& call, std::string_view op) {
  Facts axes = call.operand(1);
  const std::optional<Extents> listed = axes.integers();
  if (const std::optional<int64_t> rank = call.type(0).rank(); rank && listed) {
    Dims distinct;
    for (size_t i = 0; *rank > 0 && i < listed->size(); ++i) {
      const Dim axis = static_cast<int64_t>(onnx::normalize_axis((*listed)[i], *rank));
      if (std::ranges::count(distinct, axis) == 0) distinct.push_back(axis);
    }
    const bool repeats = *rank > 0 && distinct.size() < listed->size();
    if (repeats && call.node().op().domain == "tf") fail("an axis is given twice");
    axes = list_of(distinct);
  }
  call.set(call.apply(op, {call.operand(0), axes},
                      {{"keepdims", call.int_or("keep_dims", 0)}, {"noop_with_empty_axes", int64_t{1}}}));
}

void find_extreme(Composer& call, std::string_view op) {
  const DType dtype = call.chosen_dtype({"output_type"}, DType::kI64);
  const std::optional<int64_t> axis = call.number(1);
  if (!axis) return call.set_all(dtype);
  const Facts x = call.dtype(0) == DType::kBool ? call.cast(call.operand(0), DType::kU8) : call.operand(0);
  call.set(call.cast(call.apply(op, {x}, {{"axis", *axis}, {"keepdims", int64_t{0}}}), dtype));
}

void accumulate(Composer& call, std::string_view op) {
  call.set(call.apply(op, {call.operand(0), call.operand(1)},
                      {{"exclusive", call.int_or("exclusive", 0)}, {"reverse", call.int_or("reverse", 0)}}));
}

}  // namespace

Meanings reduction_meanings() {
  return {
      {"ArgMax", "ARG_MAX", [](Composer& call) { find_extreme(call, "ArgMax"); }, 0, OnCodes::kIgnores},
      {"ArgMin", "ARG_MIN", [](Composer& call) { find_extreme(call, "ArgMin"); }, 0, OnCodes::kIgnores},
      {"Cumprod", "", [](Composer& call) { accumulate(call, "CumProd"); }},
      {"Cumsum", "CUMSUM", [](Composer& call) { accumulate(call, "CumSum"); }},
      {"EuclideanNorm", "", [](Composer& call) { reduce(call, "ReduceL2"); }},
      {"Max Any", "REDUCE_MAX REDUCE_ANY", [](Composer& call) { reduce(call, "ReduceMax"); }, 0, OnCodes::kMoves},
      {"Mean", "MEAN", [](Composer& call) { reduce(call, "ReduceMean"); }},
      {"Min All", "REDUCE_MIN REDUCE_ALL", [](Composer& call) { reduce(call, "ReduceMin"); }, 0, OnCodes::kMoves},
      {"Prod", "REDUCE_PROD", [](Composer& call) { reduce(call, "ReduceProd"); }},
      {"Sum", "SUM", [](Composer& call) { reduce(call, "ReduceSum"); }},
  };
}

}  // namespace regraft::meanings
