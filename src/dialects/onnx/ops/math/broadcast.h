#pragma once

#include <array>
#include <initializer_list>

#include "dialects/onnx/ops/math/convert.h"
#include "kernels/elementwise.h"

namespace regraft::onnx::math {

/// Consecutive elements of a result, and the elements of up to three operands that broadcast to them.
struct Stretch {
  int64_t first = 0;
  int64_t length = 1;
  std::array<int64_t, 3> offsets{};
  std::array<int64_t, 3> steps{};  ///< 0 or 1.

  int64_t index(size_t operand, int64_t position) const { return offsets[operand] + steps[operand] * position; }
};

/// Covers `extents`, in order, with stretches as long as the operands allow. They must broadcast to it.
void for_each_stretch(const Extents& extents, std::initializer_list<std::span<const int64_t>> operands,
                      FunctionRef<void(const Stretch&)> visit);

/// Elements that differ only on some neighbouring axes.
struct Lane {
  int64_t first;
  int64_t length;
  int64_t stride;
  int64_t number;  ///< The row-major position on the other axes.

  int64_t operator[](int64_t position) const { return first + position * stride; }
};

/// Visits the lanes that span the axes from `first` up to `last`, which is left out. An empty tensor has none.
void for_each_lane(const Extents& extents, size_t first, size_t last, FunctionRef<void(const Lane&)> visit);

/// Applies `function` to the broadcast elements as `T`, which is double, int64_t or uint64_t.
template <typename T>
Tensor combine_as(const Tensor& a, const Tensor& b, FunctionRef<T(T, T)> function);

/// The same in the type that suits `a`, which the result has too.
template <typename Function>
Tensor combine(const Tensor& a, const Tensor& b, const Function& function) {
  if (is_float(a.dtype())) return combine_as<double>(a, b, function);
  return a.dtype() == DType::kU64 ? combine_as<uint64_t>(a, b, function) : combine_as<int64_t>(a, b, function);
}

/// Broadcasts and computes in the working dtype of `a`, which the result has. Integers wrap, and their
/// division truncates; it throws an `Error` where it is undefined.
Tensor arithmetic(kernels::Arithmetic operation, const Tensor& a, const Tensor& b);

/// Throws an `Error` if dividing these two integers, of type `dtype`, traps on some processor.
void require_divisible(int64_t dividend, int64_t divisor, DType dtype);

/// One value, or one for each slice along `axis`, shaped to broadcast to a tensor of this rank.
Tensor along_axis(const Tensor& values, size_t axis, size_t rank);

/// `function` of each element, as doubles.
Tensor map_reals(const Tensor& tensor, FunctionRef<double(double)> function);

}  // namespace regraft::onnx::math
