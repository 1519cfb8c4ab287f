#pragma once

#include "ir/tensor.h"

namespace regraft {

/// Whether a constant that a rule computed is still good although some of its elements underflowed.
bool tolerates_underflow(const Tensor& result);

}  // namespace regraft
