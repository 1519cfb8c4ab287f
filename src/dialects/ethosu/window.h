#pragma once

#include <array>

#include "dialects/ethosu/feature_map.h"

namespace regraft::ethosu {

/// How a kernel slides over a feature map. Each pair is height, then width.
struct Window {
  using Pair = std::array<int64_t, 2>;

  /// An element under the kernel that is neither padding nor an inserted zero.
  struct Tap {
    int64_t pixel;  ///< Among the height * width of the input
    int64_t place;  ///< Among those of the kernel
  };

  /// Reads `strides`, `padding` and `upscale`. The padding may be `most_padding` before, and one more after.
  Window(const Call& call, const FeatureMap& ifm, Pair kernel_sizes, Pair kernel_dilation, int64_t most_padding);

  /// `ifm` with the sizes of the result.
  FeatureMap result(FeatureMap ifm, int64_t channels) const;

  /// Visits the taps of each pixel of the result, in order.
  void slide(FunctionRef<void(std::span<const Tap>)> visit) const;

  Pair input;
  Pair kernel;
  Pair dilation;
  Pair strides;
  Pair before;
  Pair output;
  bool is_padded;
  std::string upscale;
};

}  // namespace regraft::ethosu
