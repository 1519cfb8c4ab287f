#include "engine/folder.h"

#include <algorithm>
#include <cfenv>

#include "engine/float_range.h"
#include "ir/dialect.h"
#include "ir/evaluation.h"
#include "support/error.h"

namespace regraft {
namespace {

using Outcome = Folder::Outcome;

/// A constant of this size takes no more room than the node that it replaces.
constexpr uint64_t kNegligibleSize = 128;

/// Above this size a result is computed when it is written, so that memory does not follow the model's size.
constexpr uint64_t kLargestKept = uint64_t{64} << 10U;

/// Deferred folds nest their calls, and hold one operand each in memory while they run.
constexpr int kDeepestDeferral = 8;

/// An operand this much smaller than the result may be computed again for each block of it.
constexpr int64_t kSmallShare = 64;

/// A rule may compute with f16 weights in f64 before it narrows them again.
constexpr uint64_t kWidestCast = 4;

/// A splat takes no room in its file, and an evaluation spells it out.
constexpr uint64_t kLargestSplat = uint64_t{64} << 20U;

constexpr uint64_t kLargestLimit = uint64_t{1} << 60U;

/// The results if inference alone found them, as for the shape of a static tensor.
std::optional<std::vector<Tensor>> inferred_tensors(const Node& node) {
  std::vector<Tensor> tensors;
  for (const Value* result : node.results()) {
    if (result == nullptr || result->constant) {
      tensors.push_back(result == nullptr ? Tensor() : result->constant);
      continue;
    }
    const auto integers = result->integers();
    const auto extents = integers ? result->type.extents() : std::nullopt;
    if (!extents) return std::nullopt;
    Tensor& tensor = tensors.emplace_back(Tensor::allocate(result->type.dtype, *extents));
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_integer(i, (*integers)[static_cast<size_t>(i)]);
  }
  return tensors;
}

/// The size of the results if their types tell it; for strings, a least size.
std::optional<uint64_t> predicted_size(const Node& node) {
  uint64_t total = 0;
  for (const Value* result : node.results()) {
    if (result == nullptr) continue;
    if (!result->type.extents()) return std::nullopt;
    const Dim bits = element_count(*result->type.shape) * std::max(bit_width(result->type.dtype), 8);
    total = std::min(total + (bits.is_static() ? static_cast<uint64_t>(bits.value()) / 8 : kLargestLimit),
                     kLargestLimit * 2);
  }
  return total;
}

/// Widening a weight of 8 bits or fewer is a dequantization, whatever the operator is called.
bool widens_narrow_weight(const Node& node) {
  constexpr int64_t kSmallestWeight = 16;
  const Value* operand = node.operand(0);
  if (operand == nullptr || operand->constant.size() < kSmallestWeight || operand->type.dtype == DType::kBool)
    return false;
  const int width = bit_width(operand->type.dtype);
  return width > 0 && width <= 8 && node.op().has(Op::kElementwise) && bit_width(node.result()->type.dtype) > width;
}

bool is_foldable(const Node& node, bool quantizing_too) {
  const auto is_constant = [](const Value* operand) { return operand == nullptr || operand->constant; };
  const auto is_tensor = [](const Value* result) { return result == nullptr || result->type.is_tensor(); };
  return std::ranges::all_of(node.operands(), is_constant) && (quantizing_too || !node.op().has(Op::kQuantizes)) &&
         node.result() != nullptr && node.bodies().empty() &&
         (node.op().infer == nullptr || std::ranges::all_of(node.results(), is_tensor)) &&
         (quantizing_too || !widens_narrow_weight(node));
}

bool can_defer(const Node& node, int depth) {
  const auto is_wide_float = [](const Value* value) {
    return value != nullptr && is_float(value->type.dtype) && bit_width(value->type.dtype) >= 16;
  };
  return node.op().has(Op::kTotal) && !node.op().has(Op::kReshapes) && node.results().size() == 1 &&
         is_wide_float(node.result()) && is_wide_float(node.operand(0)) && depth <= kDeepestDeferral;
}

bool reads_large_splat(const Node& node) {
  return !node.op().has(Op::kReshapes) && std::ranges::any_of(node.operands(), [](const Value* operand) {
    return operand != nullptr && operand->constant.is_splat() && operand->constant.byte_size() > kLargestSplat;
  });
}

/// Computes parts of the result from parts of the operands. Empty if that cannot be done.
Tensor::Slicer slicer_of(const Node& node, const std::vector<Datum>& operands) {
  const auto can_slice = [size = element_count(*node.result()->type.shape).value()](const Datum& operand) {
    return !operand.tensor || operand.tensor.can_slice() || operand.tensor.size() * kSmallShare < size;
  };
  const bool is_local = node.op().has(Op::kElementwise) || node.op().source_axis != nullptr;
  if (!is_local || !std::ranges::all_of(operands, can_slice)) return {};
  const bool gathers = node.op().source_axis != nullptr || !std::ranges::all_of(operands, [](const Datum& operand) {
                         return !operand.tensor || operand.tensor.slices_thinly();
                       });
  const auto compute = [&node, operands, rank = *node.result()->type.rank()](Tensor::Slab slab) {
    std::vector<Datum> parts = operands;
    for (Datum& part : parts) {
      const int64_t axis = node.op().source_axis != nullptr ? node.op().source_axis(node, slab.axis)
                                                            : slab.axis + part.tensor.rank() - rank;
      if (axis < 0 || part.tensor.extents()[axis] == 1) continue;
      const Tensor& source = part.tensor.can_slice() ? part.tensor : part.tensor.loaded();
      part.tensor = source.slice({static_cast<size_t>(axis), slab.first, slab.count});
    }
    return evaluate(node, std::move(parts))[0].tensor;
  };
  return {compute, gathers};
}

/// `fits` says whether results of a size may be kept.
Folder::Result compute(const Node& node, Folder::Care care, FunctionRef<bool(uint64_t)> fits) {
  if (node.op().effect != Effect::kPure || node.view == Node::View::kOpaque || node.results().empty()) return {};
  if (auto tensors = inferred_tensors(node); tensors && node.bodies().empty())
    return {Outcome::kFolded, *std::move(tensors)};
  if (!is_foldable(node, care == Folder::Care::kJustEvaluate)) return {};
  if (!can_evaluate(node) || (care != Folder::Care::kJustEvaluate && node.op().dialect->is_disputed(node)))
    return {Outcome::kNotEvaluated, {}};
  const std::optional<uint64_t> size = predicted_size(node);
  if ((size && !fits(*size)) || reads_large_splat(node)) return {Outcome::kTooLarge, {}};

  std::vector<Datum> operands;
  int depth = 1;
  for (const Value* operand : node.operands()) {
    operands.push_back({operand != nullptr ? operand->constant : Tensor()});
    if (operand != nullptr) depth = std::max(depth, operand->constant.deferred_depth() + 1);
  }
  const bool defers = size > kLargestKept && can_defer(node, depth);
  const bool checks = care >= Folder::Care::kOverflow && node.op().has(Op::kElementwise) && node.op().has(Op::kTotal);
  const auto underflow = care == Folder::Care::kOverflowAndUnderflow ? Underflow::kOnlyIfHarmless : Underflow::kAllowed;
  std::vector<Datum> results;
  try {
    if (defers) {
      const auto later = [&node, operands] { return evaluate(node, operands)[0].tensor; };
      const Type& type = node.result()->type;
      const Tensor result = Tensor::deferred(type.dtype, *type.extents(), later, depth, slicer_of(node, operands));
      if (checks && !stays_in_range(node, result, underflow)) return {Outcome::kOutOfRange, {}};
      // What the attributes or dtypes rule out fails on the first block, and not when the model is written.
      if (!checks && node.op().has(Op::kElementwise)) result.for_each_block([](const Tensor&) { return false; });
      return {Outcome::kFolded, {result}};
    }
    if (checks) std::feclearexcept(FE_ALL_EXCEPT);
    results = evaluate(node, operands);
  } catch (const Error&) {
    return {Outcome::kNotEvaluated, {}};
  }
  if (checks && left_range(results[0].tensor, underflow)) return {Outcome::kOutOfRange, {}};
  Folder::Result folded{Outcome::kFolded, {}};
  uint64_t total = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.result(i) != nullptr && !results[i].tensor) return {Outcome::kNotEvaluated, {}};
    total += node.result(i) != nullptr ? results[i].tensor.byte_size() : 0;
    folded.tensors.push_back(std::move(results[i].tensor));
  }
  return fits(total) ? folded : Folder::Result{Outcome::kTooLarge, {}};
}

uint64_t size_of_operands(const Node& node, bool only_those_that_go) {
  std::vector<const Value*> operands(node.operands().begin(), node.operands().end());
  std::ranges::sort(operands);
  uint64_t total = 0;
  for (auto same = operands.begin(); same != operands.end();) {
    const Value* operand = *same;
    const auto end = std::upper_bound(same, operands.end(), operand);
    if (operand != nullptr && (!only_those_that_go || std::ssize(operand->uses()) == end - same))
      total += operand->constant.byte_size();
    same = end;
  }
  return total;
}

}  // namespace

Folder::Folder(uint64_t limit, uint64_t model_size)
    : limit_(std::min(limit, kLargestLimit)), total_limit_(static_cast<int64_t>(limit_ + model_size / 4)) {}

bool Folder::can_grow(uint64_t added, uint64_t freed) const {
  if (added <= freed + kNegligibleSize) return true;
  // Weights that were merged as duplicates may part again.
  const uint64_t step = added - freed;
  return growth_ + static_cast<int64_t>(step) <= (step <= limit_ ? total_limit_ : 0);
}

Folder::Result Folder::fold(const Node& node) const {
  return compute(node, Care::kQuantization, [&](uint64_t size) {
    if (size <= kNegligibleSize) return true;
    const uint64_t freed = size_of_operands(node, true);
    return size <= freed + std::max(limit_, kNegligibleSize) && can_grow(size, freed);
  });
}

Folder::Result Folder::fold_detached(const Node& node, Care care) const {
  return compute(node, care, [&](uint64_t size) {
    return size <= kNegligibleSize ||
           size <= kWidestCast * size_of_operands(node, false) + std::max(limit_, kDefaultLimit);
  });
}

}  // namespace regraft
