#pragma once

#include <vector>

#include "ir/inference.h"

// The geometry that convolutions and pools share.

namespace regraft::onnx::math {

/// Along one axis, element `k` of the kernel at place `p` lies on element `p * stride + k * dilation - before`
/// of the image. A transposed convolution reads the places and writes the image.
struct WindowAxis {
  Dim image;
  Dim places;
  Dim kernel;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim before = 0;
  Dim after = 0;
};

enum class WindowKind : uint8_t { kConvolution, kTransposed, kPool };

/// From the node's attributes and the spatial sizes of its input and kernel. Throws an `Error` for bad
/// attributes. The result's size stays unknown where ONNX Runtime and the standard differ on it.
std::vector<WindowAxis> window_of(const Call& call, WindowKind kind, std::span<const Dim> input,
                                  std::span<const Dim> kernel);

/// `length` consecutive places at which one element of the kernel lies on the image.
/// All three positions are row-major indices.
struct Overlap {
  int64_t tap;
  int64_t place;
  int64_t pixel;  ///< Moves on by the stride of the last axis.
  int64_t length;
};

/// All overlaps of a window of static sizes. Those of one place are in the order of their taps.
/// Throws an `Error` where ONNX Runtime and the standard pad differently.
std::vector<Overlap> overlaps_of(std::span<const WindowAxis> window);

}  // namespace regraft::onnx::math
