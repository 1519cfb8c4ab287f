#pragma once

#include <string_view>
#include <vector>

#include "dialects/common/semantics.h"

namespace regraft::tf {

/// Inference, evaluation and traits of the operators that have any.
std::vector<Semantics> semantics();

/// What running the operator does besides giving its results. `is_stateful` is as in its definition.
Effect effect_of(std::string_view name, bool is_stateful);

}  // namespace regraft::tf
