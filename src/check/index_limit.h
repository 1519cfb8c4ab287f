#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace regraft {

/// The size of the shortest axis that the elements of an integer value index, directly or after they are reshaped
/// or cast. 0 if none is known.
int64_t index_limit(const Value& value);

}  // namespace regraft
