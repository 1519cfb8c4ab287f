#pragma once

#include "ir/evaluation.h"

// Operators compute in a few wide types, and convert around them.

namespace regraft::onnx::math {

/// Doubles hold every integer of a smaller magnitude.
constexpr double kExactIntegers = 0x1p53;

/// The one of f32, f64, i64 and u64 that holds every value of `dtype`. Throws an `Error` if none does.
DType working_dtype(DType dtype);

/// As Cast converts: integers wrap, floats round to nearest, and a float truncates to an integer.
/// Throws an `Error` where that is out of range. `saturate` is as in `Minifloat::encode`.
Tensor convert(const Tensor& tensor, DType dtype, bool saturate = false);

/// The least and the greatest value of an integer type of at most 32 bits.
std::pair<double, double> integer_range(DType dtype);

Tensor zeros(DType dtype, Extents extents);

/// A tensor's elements as doubles, to be read.
class Reals {
 public:
  explicit Reals(const Tensor& tensor)
      : tensor_(convert(tensor, DType::kF64)), data_(tensor_.values<double>().data()) {}

  double operator[](int64_t index) const { return data_[index]; }
  int64_t size() const { return tensor_.size(); }
  const Extents& extents() const { return tensor_.extents(); }

 private:
  Tensor tensor_;
  const double* data_;
};

/// Doubles that are being computed. They start as zeros.
class RealBuffer {
 public:
  explicit RealBuffer(Extents extents)
      : tensor_(zeros(DType::kF64, std::move(extents))), data_(tensor_.mutable_values<double>().data()) {}

  double& operator[](int64_t index) { return data_[index]; }
  int64_t size() const { return tensor_.size(); }
  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
  double* data_;
};

/// Sets a result to these elements, under its inferred dtype and shape, if the node has that result.
void set_converted(Evaluation& call, size_t result, const Tensor& elements);

/// Sets all results if all are empty, and says so. That spares loops over the other axes, which may be vast.
bool set_if_empty(Evaluation& call);

}  // namespace regraft::onnx::math
