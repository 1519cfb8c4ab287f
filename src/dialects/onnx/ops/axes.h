#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/type.h"

namespace regraft::onnx {

/// An axis from -rank to rank - 1 as an index. Throws an `Error` for any other.
size_t normalize_axis(int64_t axis, size_t rank);

/// The same for each, in the given order. Throws an `Error` for a repeated axis too.
std::vector<size_t> normalize_axes(std::span<const int64_t> axes, size_t rank);

/// For each axis, whether `axes` names it. Throws as `normalize_axes` does.
std::vector<bool> axis_mask(std::span<const int64_t> axes, size_t rank);

/// Row-major strides, in elements, for the extents of a tensor.
Extents strides_of(std::span<const int64_t> extents);

/// The product of a tensor's extents from `first` up to `last`, which is left out.
int64_t extent_product(std::span<const int64_t> extents, size_t first, size_t last);

}  // namespace regraft::onnx
