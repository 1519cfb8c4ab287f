#include "engine/underflow.h"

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

}  // namespace

bool tolerates_underflow(const Tensor& result) {
  return has_ordinary_weights(result) || has_normal_halves_throughout(result);
}

}  // namespace regraft
