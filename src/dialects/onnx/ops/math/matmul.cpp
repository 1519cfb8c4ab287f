#include "dialects/onnx/ops/math/matmul.h"

#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/axes.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/tables.h"
#include "kernels/transpose.h"
#include "support/error.h"

namespace regraft::onnx::math {
namespace {

using kernels::Arithmetic;
using kernels::ProductSize;

template <typename T>
void multiply_plainly(ProductSize size, MatrixIn a, MatrixIn b, T* result, int64_t stride) {
  const T* left = a.tensor.values<T>().data() + a.offset;
  const T* right = b.tensor.values<T>().data() + b.offset;
  for (int64_t i = 0; i < size.rows; ++i) {
    T* row = result + i * stride;
    std::fill_n(row, size.columns, 0);
    for (int64_t k = 0; k < size.depth; ++k) {
      const T factor = left[i * a.row_stride + k * a.column_stride];
      for (int64_t j = 0; j < size.columns; ++j) row[j] += factor * right[k * b.row_stride + j * b.column_stride];
    }
  }
}

std::span<const int64_t> batch_of(const Tensor& x) {
  return std::span(x.extents()).first(std::max<int64_t>(x.rank() - 2, 0));
}

void infer_matmul(Inference& call) {
  call.set_tensor(0, common_dtype(call, Domain::kNumber), matmul_shape(call.shape(0), call.shape(1)));
}

void evaluate_matmul(Evaluation& call) { set_converted(call, 0, matmul(call.tensor(0), call.tensor(1))); }

void infer_gemm(Inference& call) {
  std::optional<Shape> a = call.version() < 29 ? shape_of_rank(call, 0, 2) : call.shape(0);
  if (a && a->size() >= 2 && call.int_attribute("transA") != 0) std::swap(a->back(), a->end()[-2]);
  Shape b = shape_of_rank(call, 1, 2);
  if (call.int_attribute("transB") != 0) std::swap(b[0], b[1]);
  std::optional<Shape> shape = matmul_shape(a, b);
  require_broadcasts_to(call, 2, shape);
  call.set_tensor(0, common_dtype(call, Domain::kNumber), std::move(shape));
}

Tensor scaled(const Tensor& x, double factor) {
  if (factor == 1) return x;
  if (!is_float(x.dtype()) && factor != std::trunc(factor)) fail("scaling integers by {} is undefined", factor);
  return arithmetic(Arithmetic::kMul, x, Tensor::scalar(DType::kF64, factor));
}

void evaluate_gemm(Evaluation& call) {
  if (set_if_empty(call)) return;
  const DType dtype = working_dtype(call.tensor(0).dtype());
  Tensor a = convert(call.tensor(0), dtype);
  if (a.rank() >= 2 && call.int_attribute("transA") != 0) a = transposed(a);
  const Tensor b = convert(call.tensor(1), dtype);
  Tensor y = Tensor::allocate(dtype, call.result_extents());
  const int64_t columns = y.extents().back();
  const int64_t depth = a.extents().back();
  const MatrixIn right = call.int_attribute("transB") != 0 ? MatrixIn{b, 0, 1, depth} : MatrixIn{b, 0, columns};
  multiply({y.size() / columns, columns, depth}, {a, 0, depth}, right, y, 0, columns);
  y = scaled(y, call.float_attribute("alpha"));
  if (const double beta = call.float_attribute("beta"); call.has_operand(2) && beta != 0) {
    y = arithmetic(Arithmetic::kAdd, y, scaled(call.tensor(2), beta));
  }
  set_converted(call, 0, y);
}

void infer_det(Inference& call) {
  require_least_rank(call, 0, 2);
  std::optional<Shape> shape = call.shape(0);
  if (shape) {
    same_size(shape->back(), shape->end()[-2]);
    shape->resize(shape->size() - 2);
  }
  call.set_tensor(0, common_dtype(call, Domain::kFloat), std::move(shape));
}

/// By Gaussian elimination with partial pivoting.
double determinant(std::vector<double> matrix, int64_t side) {
  const auto row = [&](int64_t i) { return matrix.data() + i * side; };
  double result = 1;
  for (int64_t k = 0; k < side; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < side; ++i) pivot = std::fabs(row(i)[k]) > std::fabs(row(pivot)[k]) ? i : pivot;
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    result *= pivot != k ? -row(k)[k] : row(k)[k];
    for (int64_t i = k + 1; i < side && row(k)[k] != 0; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k; j < side; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return result;
}

void evaluate_det(Evaluation& call) {
  const Tensor x = convert(call.tensor(0), DType::kF64);
  const int64_t side = x.extents().back();
  RealBuffer y(call.result_extents());
  for (int64_t i = 0; i < y.size(); ++i) {
    const std::span<const double> matrix = x.values<double>().subspan(i * side * side, side * side);
    y[i] = determinant({matrix.begin(), matrix.end()}, side);
  }
  set_converted(call, 0, y.tensor());
}

}  // namespace

void multiply(ProductSize size, MatrixIn a, MatrixIn b, Tensor& result, int64_t offset, int64_t stride) {
  if (size.columns == 0) return;
  if (result.dtype() == DType::kF32) {
    kernels::gemm(size, {a.tensor.values<float>().data() + a.offset, a.row_stride, a.column_stride},
                  {b.tensor.values<float>().data() + b.offset, b.row_stride, b.column_stride},
                  result.mutable_values<float>().data() + offset, stride);
  } else if (result.dtype() == DType::kF64) {
    multiply_plainly(size, a, b, result.mutable_values<double>().data() + offset, stride);
  } else {
    multiply_plainly(size, a, b, result.mutable_values<uint64_t>().data() + offset, stride);
  }
}

std::optional<Shape> matmul_shape(const std::optional<Shape>& a, const std::optional<Shape>& b) {
  if (!a || !b) return std::nullopt;
  if (a->empty() || b->empty()) fail("a scalar is no matrix");
  same_size(a->back(), b->size() == 1 ? b->back() : b->end()[-2]);
  const auto batch = [](const Shape& shape) { return std::span(shape).first(std::max<size_t>(shape.size(), 2) - 2); };
  Shape shape = broadcast_or_fail(batch(*a), batch(*b));
  if (a->size() > 1) shape.push_back(a->end()[-2]);
  if (b->size() > 1) shape.push_back(b->back());
  return shape;
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  const DType dtype = working_dtype(a.dtype());
  const Type type = Type::tensor(dtype, matmul_shape(shape_of(a.extents()), shape_of(b.extents())));
  Tensor result = Tensor::allocate(dtype, type.extents().value_or(Extents()));
  if (result.size() == 0) return result;
  const Tensor left = convert(a, dtype);
  const Tensor right = convert(b, dtype);
  const int64_t depth = a.extents().back();
  const int64_t columns = b.rank() > 1 ? b.extents().back() : 1;
  if (b.rank() <= 2) {
    multiply({result.size() / columns, columns, depth}, {left, 0, depth}, {right, 0, columns}, result, 0, columns);
    return result;
  }
  const int64_t rows = a.rank() > 1 ? a.extents().end()[-2] : 1;
  const Extents batch(result.extents().begin(), result.extents().begin() + (std::max(a.rank(), b.rank()) - 2));
  for_each_stretch(batch, {batch_of(a), batch_of(b)}, [&](const Stretch& stretch) {
    for (int64_t i = 0; i < stretch.length; ++i) {
      multiply({rows, columns, depth}, {left, stretch.index(0, i) * rows * depth, depth},
               {right, stretch.index(1, i) * depth * columns, columns}, result, (stretch.first + i) * rows * columns,
               columns);
    }
  });
  return result;
}

Tensor transposed(const Tensor& x) {
  Extents extents = x.extents();
  const int64_t rows = extents.end()[-2];
  const int64_t columns = extents.back();
  std::swap(extents.back(), extents.end()[-2]);
  Tensor result = Tensor::allocate(x.dtype(), std::move(extents));
  const int64_t size = bit_width(x.dtype()) / 8;
  for (int64_t first = 0; first < x.size(); first += rows * columns) {
    kernels::transpose(x.bytes().data() + first * size, result.mutable_bytes().data() + first * size, rows, columns,
                       size);
  }
  return result;
}

Table matmul_operators() {
  return {
      {"Det", infer_det, evaluate_det},
      {"Gemm", infer_gemm, evaluate_gemm},
      {"MatMul", infer_matmul, evaluate_matmul},
  };
}

}  // namespace regraft::onnx::math
