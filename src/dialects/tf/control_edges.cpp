#include "dialects/tf/control_edges.h"

#include <algorithm>

#include "ir/model.h"

namespace regraft::tf {

int64_t drop_idle_control_edges(Graph& graph, Assertions assertions) {
  graph.sort();
  std::vector<bool> is_inert(graph.model().node_id_limit());
  const auto inert = [&is_inert](const Node* node) { return node == nullptr || is_inert[node->id()]; };
  const auto is_from_inert = [&inert](const Value* value) { return value == nullptr || inert(value->producer()); };
  std::vector<Node*> awaited;
  for (Node& node : graph) {
    std::vector<Node*> kept(node.control_inputs().begin(), node.control_inputs().end());
    std::erase_if(kept, inert);
    node.clear_control_inputs();
    for (Node* input : kept) node.add_control_input(*input);
    const bool has_no_effect = node.op().effect == Effect::kPure || node.op().effect == Effect::kRandom ||
                               (assertions == Assertions::kDrop && node.op().name == "Assert");
    is_inert[node.id()] = has_no_effect && kept.empty() && std::ranges::all_of(node.operands(), is_from_inert);
    if (is_inert[node.id()] && node.results().empty() && node.has_control_users()) awaited.push_back(&node);
  }
  for (Node* node : awaited) graph.erase(*node);
  return std::ranges::count_if(awaited, [](const Node* node) { return node->op().name == "Assert"; });
}

}  // namespace regraft::tf
