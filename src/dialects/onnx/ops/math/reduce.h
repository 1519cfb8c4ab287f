#pragma once

#include "ir/tensor.h"

namespace regraft::onnx::math {

// `kept` is the extents of `x` with a 1 for each axis that is reduced, and those of the result.

/// As doubles; NaN where there is no element.
Tensor mean_over(const Tensor& x, const Extents& kept);

/// As doubles: the `power`th root of the sum of the `power`th powers of the magnitudes.
Tensor norm_over(const Tensor& x, const Extents& kept, double power);

/// Throws an `Error` if an element is NaN, which runtimes do not agree how to order.
void require_ordered(const Tensor& x);

}  // namespace regraft::onnx::math
