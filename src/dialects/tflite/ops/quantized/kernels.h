#pragma once

#include <string_view>

#include "ir/evaluation.h"

namespace regraft::tfl {

using Kernel = void (*)(Evaluation&);

/// What evaluates the builtin `op` when its data are quantized integers, bit for bit as TensorFlow 2.19's reference
/// kernels do; for QUANTIZE and DEQUANTIZE, whatever their types. Null if the operator only moves elements or has no
/// such kernel. The results' dtypes and shapes come from inference.
Kernel quantized_kernel(std::string_view op);

}  // namespace regraft::tfl
