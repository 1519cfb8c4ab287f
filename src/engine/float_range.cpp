#include "engine/float_range.h"

#include <cfenv>
#include <cmath>

namespace regraft {
namespace {

/// Trained weights have dead channels whose values lie at the bottom of the f32 range. Beside
/// weights of an ordinary size, what those lose is far below the rounding of the others.
bool has_ordinary_weights(const Tensor& tensor) {
  constexpr int64_t kFewestWeights = 16;
  constexpr double kOrdinary = 1e-6;
  if (tensor.size() < kFewestWeights || (bit_width(tensor.dtype()) < 32 && tensor.dtype() != DType::kBF16))
    return false;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::fabs(tensor.number(i)) >= kOrdinary) return true;
  }
  return false;
}

/// Real f16 weights always have some that underflow. These are off by no more than the rounding of any
/// normal number, so they do no harm if every slice, along every axis, holds such a number too.
bool has_normal_halves_throughout(const Tensor& result) {
  constexpr double kSmallestNormal = 0x1p-14;
  if (result.dtype() != DType::kF16 || result.extents().empty() || result.size() == 0) return false;
  int64_t stride = result.size();
  for (const int64_t extent : result.extents()) {
    stride /= extent;
    for (int64_t slice = 0; slice < extent; ++slice) {
      const auto is_normal = [&](int64_t i) {
        return std::fabs(result.number((i / stride * extent + slice) * stride + i % stride)) >= kSmallestNormal;
      };
      int64_t i = 0;
      while (i < result.size() / extent && !is_normal(i)) ++i;
      if (i == result.size() / extent) return false;
    }
  }
  return true;
}

bool overflowed() { return std::fetestexcept(FE_OVERFLOW | FE_INVALID | FE_DIVBYZERO) != 0; }

/// A product with such a factor cannot overflow, nor turn an infinity into a NaN.
bool is_shrinking_factor(const Value* operand) {
  constexpr int64_t kMostFactors = 1 << 16;
  if (operand->constant.size() > kMostFactors) return false;
  const Tensor factors = operand->constant.loaded();
  for (int64_t i = 0; i < factors.size(); ++i) {
    if (const double size = std::fabs(factors.number(i)); !(size > 0 && size <= 1)) return false;
  }
  return true;
}

}  // namespace

bool left_range(const Tensor& result, Underflow underflow) {
  if (overflowed()) return true;
  return underflow == Underflow::kOnlyIfHarmless && std::fetestexcept(FE_UNDERFLOW) != 0 &&
         !has_ordinary_weights(result) && !has_normal_halves_throughout(result);
}

bool stays_in_range(const Node& node, const Tensor& result, Underflow underflow) {
  // Attention's scale is such a factor, and this saves reading the weights twice.
  if (node.op().has(Op::kMultiplies) && result.can_slice() && is_shrinking_factor(node.operand(1)) &&
      has_ordinary_weights(result.slice({0, 0, 1}))) {
    return true;
  }
  bool is_whole = false;
  std::feclearexcept(FE_ALL_EXCEPT);
  const bool blocks_stay = result.for_each_block([&](const Tensor& block) {
    is_whole = block.size() == result.size();
    return !left_range(block, underflow) && std::feclearexcept(FE_ALL_EXCEPT) == 0;
  });
  // An underflow that is too much for one block may be harmless beside the others.
  return blocks_stay || (!is_whole && !overflowed() && !left_range(result.loaded(), underflow));
}

}  // namespace regraft
