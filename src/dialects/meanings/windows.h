#pragma once

#include <string>

#include "dialects/meanings/composer.h"

// Convolutions and pools, as TensorFlow and TFLite pad them.

namespace regraft::meanings {

/// Each list has an entry for each spatial axis.
struct Window {
  std::string padding;  ///< "SAME", "VALID" or "EXPLICIT".
  Extents strides;
  Extents dilations;

  /// For "EXPLICIT": all that come before, then all that come after.
  Extents pads = {};
  bool channels_first = false;
};

/// `filter_order` takes the filter's axes to (outputs, inputs of a group, spatial axes).
Facts convolve(const Composer& call, const Facts& x, const Facts& filter, const Extents& filter_order,
               const Window& window);

/// The gradient of a convolution whose input had the shape `sizes`, which may list the spatial axes alone.
/// `filter_order` takes the filter's axes to (channels of `x`, channels of the result, spatial axes).
Facts convolve_transposed(const Composer& call, const Facts& x, const Facts& filter, const Extents& filter_order,
                          const Window& window, const std::optional<Dims>& sizes);

/// `op` is ONNX's MaxPool or AveragePool. The padding does not count.
Facts pool(const Composer& call, std::string_view op, const Facts& x, const Extents& kernel, const Window& window);

/// The permutation that undoes `order`.
Extents inverse(const Extents& order);

}  // namespace regraft::meanings
