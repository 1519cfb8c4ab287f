#pragma once

#include <optional>

#include "ir/tensor.h"
#include "kernels/gemm.h"

namespace regraft::onnx::math {

/// A matrix within a tensor. The offset and the strides count elements.
struct MatrixIn {
  const Tensor& tensor;
  int64_t offset;
  int64_t row_stride;
  int64_t column_stride = 1;
};

/// Writes `a` times `b` into `result`, from `offset` on and with rows `stride` apart. All three have
/// the same working dtype.
void multiply(kernels::ProductSize size, MatrixIn a, MatrixIn b, Tensor& result, int64_t offset, int64_t stride);

/// The shape of NumPy's matmul. Throws an `Error` if the operands do not fit.
std::optional<Shape> matmul_shape(const std::optional<Shape>& a, const std::optional<Shape>& b);

/// NumPy's matmul, in the working dtype of `a`.
Tensor matmul(const Tensor& a, const Tensor& b);

/// Swaps the last two axes.
Tensor transposed(const Tensor& x);

}  // namespace regraft::onnx::math
