#pragma once

#include "ir/graph.h"

namespace regraft::tfl {

/// Those of a convolution or a fully connected layer; for a pool, the elements in its windows. 0 for any other node.
Dim multiply_accumulates(const Node& node);

}  // namespace regraft::tfl
