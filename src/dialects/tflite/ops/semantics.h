#pragma once

#include <vector>

#include "dialects/common/semantics.h"

namespace regraft::tfl {

/// Inference, evaluation and traits of the operators that have any.
std::vector<Semantics> semantics();

}  // namespace regraft::tfl
