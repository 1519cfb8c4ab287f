#pragma once

#include <span>

#include "ir/dialect.h"

namespace regraft {
struct BuiltinFunction;
}

namespace regraft::ethosu {

/// The six primitives of an Arm Ethos-U55. Their inference refuses what the hardware cannot do.
const Dialect& dialect();

/// What rules need to compute the primitives' constants.
std::span<const BuiltinFunction> rule_functions();

}  // namespace regraft::ethosu
