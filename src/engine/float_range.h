#pragma once

#include "ir/graph.h"

// Whether a constant that a rule computes stays within the range of its dtype.

namespace regraft {

enum class Underflow : uint8_t { kAllowed, kOnlyIfHarmless };

/// Judges the floating-point exceptions that computing `result` raised.
bool left_range(const Tensor& result, Underflow underflow);

/// For the deferred `result` of `node`. It computes what it must to tell, and forgets that again.
bool stays_in_range(const Node& node, const Tensor& result, Underflow underflow);

}  // namespace regraft
