#pragma once

#include <span>
#include <vector>

#include "ir/tensor.h"
#include "support/function_ref.h"

// Moves elements of any dtype. Tensors must be loaded, and positions in range.

namespace regraft::onnx {

class Copier {
 public:
  /// Throws an `Error` if the dtypes differ.
  Copier(const Tensor& source, Tensor& target);

  /// Fills `count` neighbouring places from `to` on, with the elements `stride` apart from `from` on.
  void copy(int64_t from, int64_t to, int64_t count = 1, int64_t stride = 1) const;

 private:
  const Tensor& source_;
  Tensor& target_;
  const std::byte* read_;
  std::byte* write_;
  int64_t width_;  ///< In bytes; 0 for strings and packed types.
};

/// A way to walk a tensor: the element at an index lies at `offset` plus the index times `strides`.
struct Walk {
  Extents extents;
  Extents strides;
  int64_t offset = 0;

  /// Over all of a tensor, in order.
  static Walk over(const Extents& extents);

  /// Keeps `count` positions of an axis, `step` apart from `first` on.
  void narrow(size_t axis, int64_t first, int64_t count, int64_t step = 1);
  Walk permuted(std::span<const size_t> order) const;

  /// Visits the position of each element, in order.
  void for_each(FunctionRef<void(int64_t)> visit) const;
};

/// The elements on a walk, in order, under `extents`.
Tensor collect(const Tensor& source, const Walk& walk, Extents extents);
std::vector<Dim> collect(std::span<const Dim> elements, const Walk& walk);

/// The slices of `source` at these positions along an axis. A position of -1 gives a slice full of
/// the only element of `fill`.
Tensor take(const Tensor& source, size_t axis, std::span<const int64_t> positions, const Tensor& fill = {});

/// Throws an `Error` unless the parts, of which there is at least one, agree on all other axes.
Tensor concatenate(std::span<const Tensor> parts, size_t axis);

/// Joins the parts along a new axis, which counts in the rank of the result.
Tensor stack(std::vector<Tensor> parts, int64_t axis);

/// `count` slices from `first` on.
Tensor slice_along(const Tensor& source, size_t axis, int64_t first, int64_t count);

/// One slice, without the axis.
Tensor pick_along(const Tensor& source, size_t axis, int64_t position);

/// A scalar with all bits clear, or an empty string.
Tensor zero_of(DType dtype);

/// A tensor that may be changed, with the elements of `source`.
Tensor mutable_copy(const Tensor& source);

}  // namespace regraft::onnx
