#pragma once

#include <cstddef>
#include <span>

#include "ir/tensor.h"
#include "kernels/fixed_point.h"

// The constants of a convolution.

namespace regraft::ethosu {

/// The record of one output channel: 40 bits of bias, 32 of multiplier and 6 of shift, from the lowest bit up.
struct ScaleBias {
  static constexpr int64_t kBytes = 10;
  static constexpr int64_t kBiasLimit = int64_t{1} << 39;

  int64_t bias = 0;
  kernels::FixedScale scale;

  /// `records` has the shape [channels, kBytes]. The fields must fit.
  static ScaleBias read(std::span<const std::byte> records, int64_t channel);
  void write(std::span<std::byte> records, int64_t channel) const;
};

/// Whether the 8-bit weights of each slice along the first axis, less the zero point, have magnitudes that add up to
/// what the accumulator allows. It does not read the weights of kernels that are too small to exceed that.
bool weight_sums_fit(const Tensor& weights, int64_t zero_point);

}  // namespace regraft::ethosu
