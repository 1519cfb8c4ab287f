#pragma once

#include <vector>

#include "dialects/common/semantics.h"

namespace regraft::tf {

/// Inference, evaluation and traits of the operators that have any.
std::vector<Semantics> semantics();

}  // namespace regraft::tf
