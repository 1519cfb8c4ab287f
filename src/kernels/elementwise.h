#pragma once

#include <cstdint>

// These raise the floating-point flags that a plain loop over the elements would, and no others.

namespace regraft::kernels {

enum class Arithmetic : uint8_t { kAdd, kSub, kMul, kDiv };

/// Consecutive elements, or one that stands for all.
struct Run {
  const float* data;
  bool repeats = false;
};

/// `result` may be one of the operands.
void arithmetic(Arithmetic operation, Run a, Run b, float* result, int64_t count);

/// Between IEEE half precision, as bits, and single precision. Narrowing rounds to nearest, ties to even.
void widen_f16(const uint16_t* source, float* target, int64_t count);
void narrow_to_f16(const float* source, uint16_t* target, int64_t count);

}  // namespace regraft::kernels
