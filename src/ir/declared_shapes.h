#pragma once

#include "ir/graph.h"

namespace regraft {

/// From now on, inference gives the results of this node, at which it stops, the shapes that they declare.
/// For a runtime that never sizes a tensor itself.
void trust_declared_shapes(Node& node);

}  // namespace regraft
