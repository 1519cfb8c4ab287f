#include "dialects/tflite/ops/quantized/kernels.h"

namespace regraft::tfl {

Kernel quantized_kernel(std::string_view /*op*/) { return nullptr; }

}  // namespace regraft::tfl
