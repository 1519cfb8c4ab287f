#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace regraft::tf {

enum class Assertions : uint8_t { kKeep, kDrop };

/// Sorts the graph and removes the control edges that order nothing: those from a node that has no effect and
/// runs in every case. A NoOp that only such edges waited for goes too. Returns how many Asserts were cut loose.
int64_t drop_idle_control_edges(Graph& graph, Assertions assertions);

}  // namespace regraft::tf
