#include "dialects/tflite/ops/quantized/kernels.h"

#include "dialects/tflite/ops/quantized/families.h"

namespace regraft::tfl {

Kernel quantized_kernel(std::string_view op) {
  using namespace quantized;
  for (const auto family : {binary_kernels, conversion_kernels, linear_kernels, lstm_kernels, sampling_kernels,
                            softmax_kernels, unary_kernels}) {
    for (const NamedKernel& entry : family()) {
      if (entry.op == op) return entry.kernel;
    }
  }
  return nullptr;
}

}  // namespace regraft::tfl
