#include <algorithm>
#include <limits>

#include "ir/graph.h"
#include "support/error.h"

namespace regraft {
namespace {

constexpr uint32_t kUnvisited = std::numeric_limits<uint32_t>::max();
constexpr uint32_t kOpen = kUnvisited - 1;

/// Appends the nodes of `graph` that `node`, or anything nested in it, needs first.
void collect_dependencies(const Graph& graph, const Node& node, std::vector<Node*>& found) {
  for (const Value* operand : node.operands()) {
    Node* producer = operand != nullptr ? operand->producer() : nullptr;
    if (producer != nullptr && &producer->graph() == &graph && !producer->op().has(Op::kBackEdge))
      found.push_back(producer);
  }
  for (Node* input : node.control_inputs()) {
    if (&input->graph() == &graph && !input->op().has(Op::kBackEdge)) found.push_back(input);
  }
  for (const Graph* body : node.bodies()) {
    for (const Node& inner : *body) collect_dependencies(graph, inner, found);
    collect_dependencies(graph, body->sink(), found);
  }
}

}  // namespace

void Node::add_dependencies(std::vector<Node*>& found) const { collect_dependencies(*graph_, *this, found); }

bool Node::precedes(const Node& other) const {
  if (rank_ != other.rank_) return rank_ < other.rank_;
  // Many nodes may share a rank, so walk on from both: the cost is the distance between them.
  const auto has_left = [this](const Node* node) { return node == nullptr || node->rank_ != rank_; };
  for (const Node *mine = next_, *theirs = other.next_;; mine = mine->next_, theirs = theirs->next_) {
    if (mine == &other || theirs == this || has_left(mine)) return mine == &other;
    if (has_left(theirs)) return true;
  }
}

void Graph::move_before(Node& position, Node& node) {
  unlink(node);
  link_before(position, node);
}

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
        node.add_dependencies(dependencies);
        std::ranges::reverse(dependencies);
        for (Node* dependency : dependencies) {
          if (dependency->rank_ == kOpen) fail("the graph has a cycle through {}", describe(*dependency));
          if (dependency->rank_ == kUnvisited) stack.push_back(dependency);
        }
        continue;
      }
      stack.pop_back();
      if (node.rank_ != kOpen) continue;
      move_before(*sink_, node);
      node.rank_ = rank++;
      for (Graph* body : node.bodies()) body->sort();
    }
  }
  sink_->rank_ = rank;
}

}  // namespace regraft
