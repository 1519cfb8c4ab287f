#pragma once

#include <span>

#include "lang/functions.h"

namespace regraft {

/// Adds a dialect's functions to the rule language, unless they are there. They must live to the end of the program.
void register_functions(std::span<const BuiltinFunction> functions);

}  // namespace regraft
