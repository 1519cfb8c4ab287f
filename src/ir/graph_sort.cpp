#include <algorithm>
#include <limits>

#include "ir/graph.h"
#include "support/error.h"

namespace regraft {
namespace {

constexpr uint32_t kUnvisited = std::numeric_limits<uint32_t>::max();
constexpr uint32_t kOpen = kUnvisited - 1;

/// Appends the nodes of `graph` that `node`, or anything nested in it, needs first.
void add_dependencies(const Graph& graph, const Node& node, std::vector<Node*>& found) {
  for (const Value* operand : node.operands()) {
    Node* producer = operand != nullptr ? operand->producer() : nullptr;
    if (producer != nullptr && &producer->graph() == &graph && !producer->op().has(Op::kBackEdge))
      found.push_back(producer);
  }
  for (Node* input : node.control_inputs()) {
    if (&input->graph() == &graph && !input->op().has(Op::kBackEdge)) found.push_back(input);
  }
  for (const Graph* body : node.bodies()) {
    for (const Node& inner : *body) add_dependencies(graph, inner, found);
    add_dependencies(graph, body->sink(), found);
  }
}

}  // namespace

void Graph::sort() {
  std::vector<Node*> nodes;
  for (Node& node : *this) {
    node.rank_ = kUnvisited;
    nodes.push_back(&node);
  }
  uint32_t rank = 0;
  std::vector<Node*> stack;
  std::vector<Node*> dependencies;
  for (Node* start : nodes) {
    stack.push_back(start);
    while (!stack.empty()) {
      Node& node = *stack.back();
      if (node.rank_ == kUnvisited) {
        node.rank_ = kOpen;
        dependencies.clear();
        add_dependencies(*this, node, dependencies);
        std::ranges::reverse(dependencies);
        for (Node* dependency : dependencies) {
          if (dependency->rank_ == kOpen) fail("the graph has a cycle through {}", describe(*dependency));
          if (dependency->rank_ == kUnvisited) stack.push_back(dependency);
        }
        continue;
      }
      stack.pop_back();
      if (node.rank_ != kOpen) continue;
      unlink(node);
      link_before(*sink_, node);
      node.rank_ = rank++;
      for (Graph* body : node.bodies()) body->sort();
    }
  }
  sink_->rank_ = rank;
}

}  // namespace regraft
