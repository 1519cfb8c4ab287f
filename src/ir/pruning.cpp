#include "ir/pruning.h"

#include <algorithm>

#include "ir/model.h"

namespace regraft {

void remove_unreachable(Graph& graph) {
  std::vector<Node*> nodes;
  std::vector<Node*> pending{&graph.sink()};
  for (Node& node : graph) {
    nodes.push_back(&node);
    if (node.op().effect == Effect::kStateful) pending.push_back(&node);
  }
  std::vector<bool> is_needed(graph.model().node_id_limit());
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || is_needed[node->id()]) continue;
    is_needed[node->id()] = true;
    node->add_dependencies(pending);
    // Dependencies leave out back edges.
    pending.insert(pending.end(), node->control_inputs().begin(), node->control_inputs().end());
    for (const Value* operand : node->operands()) {
      if (operand != nullptr) pending.push_back(operand->producer());
    }
  }
  std::ranges::reverse(nodes);
  for (Node* node : nodes) {
    if (!is_needed[node->id()]) graph.erase(*node);
  }
  for (Value* constant : graph.constants()) {
    if (constant->uses().empty()) graph.erase_constant(*constant);
  }
}

}  // namespace regraft
