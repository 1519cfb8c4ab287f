#pragma once

#include <cstdint>

namespace regraft::kernels {

/// A matrix in any layout. Strides count elements.
struct Matrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// The sizes of a product: `rows` by `depth`, times `depth` by `columns`.
struct ProductSize {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// Writes `a` times `b` to `result`, whose rows are `result_stride` apart and overlap neither.
/// It raises floating-point flags only for sums and products that the result needs.
void gemm(ProductSize size, Matrix a, Matrix b, float* result, int64_t result_stride);

}  // namespace regraft::kernels
