#pragma once

#include "ir/graph.h"

namespace regraft::tfl {

/// The version of a builtin operator that a runtime needs for this node's dtypes, ranks and options.
/// It is the one that TensorFlow 2.19's converter writes, but for int16, to which that often gives the version of int8.
int64_t required_version(const Node& node);

}  // namespace regraft::tfl
