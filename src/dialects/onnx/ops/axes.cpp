#include "dialects/onnx/ops/axes.h"

#include "support/error.h"

namespace regraft::onnx {

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) fail("axis {} is out of range for rank {}", axis, rank);
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

std::vector<size_t> normalize_axes(std::span<const int64_t> axes, size_t rank) {
  std::vector<size_t> indices;
  std::vector<bool> seen(rank);
  for (const int64_t axis : axes) {
    const size_t index = indices.emplace_back(normalize_axis(axis, rank));
    if (seen[index]) fail("axis {} is given twice", index);
    seen[index] = true;
  }
  return indices;
}

std::vector<bool> axis_mask(std::span<const int64_t> axes, size_t rank) {
  std::vector<bool> mask(rank);
  for (const size_t index : normalize_axes(axes, rank)) mask[index] = true;
  return mask;
}

Extents strides_of(std::span<const int64_t> extents) {
  Extents strides(extents.size(), 1);
  for (size_t i = extents.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * extents[i - 1];
  return strides;
}

int64_t extent_product(std::span<const int64_t> extents, size_t first, size_t last) {
  int64_t product = 1;
  for (size_t i = first; i < last; ++i) product *= extents[i];
  return product;
}

}  // namespace regraft::onnx
