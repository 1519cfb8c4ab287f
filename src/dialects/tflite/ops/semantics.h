#pragma once

#include <string_view>
#include <vector>

#include "dialects/common/semantics.h"

namespace regraft::tfl {

/// Inference, evaluation and traits of the operators that have any.
std::vector<Semantics> semantics();

/// What running the builtin of this name does besides giving its results.
Effect effect_of(std::string_view name);

}  // namespace regraft::tfl
