#include "engine/worklist.h"

#include <algorithm>
#include <utility>

namespace regraft {

Worklist::State& Worklist::operator[](const Node& node) {
  if (node.id() >= states_.size()) states_.resize(node.id() + node.id() / 2 + 1);
  return states_[node.id()];
}

void Worklist::start(const Graph& graph, int depth) {
  depth_ = static_cast<uint16_t>(depth);
  graph.for_each_node([this](const Node& node) { (*this)[node].reach = 1; });
}

void Worklist::touch(const Node& node, bool is_stale) {
  if (&node == &node.graph().sink()) {
    if (is_stale && node.graph().owner() != nullptr) touch(*node.graph().owner(), true);
    return;
  }
  State& state = (*this)[node];
  state.reach = depth_;
  state.is_stale |= is_stale;
}

void Worklist::touch_users(const Value& value, bool is_stale) {
  for (const Use use : value.uses()) touch(*use.node, is_stale);
}

void Worklist::watch_uses(const Value& value, const Node& node) {
  std::vector<const Node*>& nodes = watchers_[&value];
  if (nodes.empty() || nodes.back() != &node) nodes.push_back(&node);
}

void Worklist::uses_changed(const Value& value) {
  if (watchers_.empty()) return;
  const auto entry = watchers_.extract(&value);
  if (entry.empty()) return;
  for (const Node* node : entry.mapped()) (*this)[*node].reach = std::max<uint16_t>((*this)[*node].reach, 1);
}

bool Worklist::sweep(const Graph& graph, FunctionRef<void(Node&)> visit) {
  bool visited = false;
  // An erased node still leads on to the rest of the list.
  for (Node* node = &*graph.begin(); node->next() != nullptr; node = node->next()) {
    if (!node->is_attached()) continue;
    if (const uint16_t reach = std::exchange((*this)[*node].reach, 0); reach > 0) {
      visited = true;
      for (const Value* result : node->results()) {
        if (result == nullptr || reach == 1) continue;
        for (const Use use : result->uses())
          (*this)[*use.node].reach = std::max<uint16_t>((*this)[*use.node].reach, reach - 1);
      }
      visit(*node);
    }
    if (!node->is_attached()) continue;
    for (const Graph* body : node->bodies()) visited |= sweep(*body, visit);
  }
  return visited;
}

}  // namespace regraft
