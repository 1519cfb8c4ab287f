#pragma once

#include <vector>

#include "ir/op.h"

namespace regraft::tfl {

/// The operators of the dialect that are no builtins: IDENTITY, VARIABLE and STORED_TENSOR.
std::vector<Op> own_operators(const Dialect& owner);

}  // namespace regraft::tfl
