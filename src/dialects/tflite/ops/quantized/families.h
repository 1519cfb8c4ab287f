#pragma once

#include <span>

#include "dialects/tflite/ops/quantized/kernels.h"

namespace regraft::tfl::quantized {

struct NamedKernel {
  std::string_view op;
  Kernel kernel;
};

std::span<const NamedKernel> binary_kernels();
std::span<const NamedKernel> conversion_kernels();
std::span<const NamedKernel> linear_kernels();
std::span<const NamedKernel> lstm_kernels();
std::span<const NamedKernel> sampling_kernels();
std::span<const NamedKernel> softmax_kernels();
std::span<const NamedKernel> unary_kernels();

}  // namespace regraft::tfl::quantized
