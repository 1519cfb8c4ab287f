#pragma once

#include "ir/tensor.h"

namespace regraft::onnx::math {

/// As doubles, over the axes from `first` up to `last`, which is left out.
Tensor log_softmax(const Tensor& x, size_t first, size_t last);

}  // namespace regraft::onnx::math
