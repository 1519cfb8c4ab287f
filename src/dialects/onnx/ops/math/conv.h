#pragma once

#include <optional>

#include "ir/inference.h"

namespace regraft::onnx::math {

/// The shape of the convolution of operand 0 with the operand `weights`. Throws an `Error` if they,
/// the attributes or the operand `bias` do not fit.
std::optional<Shape> conv_shape(const Inference& call, size_t weights, size_t bias);

/// The convolution, without a bias, of operands that `conv_shape` accepted, in the working dtype of `x`.
Tensor convolve(const Call& call, const Tensor& x, const Tensor& weights, const Extents& result_extents);

}  // namespace regraft::onnx::math
