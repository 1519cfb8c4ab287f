#pragma once

namespace regraft {

class Graph;

/// Erases the nodes and constants that neither an output nor a stateful node needs, loops among them.
void remove_unreachable(Graph& graph);

}  // namespace regraft
