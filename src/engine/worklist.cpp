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
  graph.for_each_node([this](const Node& node) {
    queue(node, 1);
    (*this)[node].is_disturbed = false;
  });
}

void Worklist::queue(const Node& node, uint16_t reach) {
  if (!node.is_attached() || node.next() == nullptr) return;
  State& state = (*this)[node];
  queued_ += state.reach == 0 ? 1 : 0;
  state.reach = std::max(state.reach, reach);
  state.is_disturbed = true;
}

void Worklist::touch(const Node& node, bool is_stale) {
  if (&node == &node.graph().sink()) {
    if (is_stale && node.graph().owner() != nullptr) touch(*node.graph().owner(), true);
    return;
  }
  queue(node, depth_);
  (*this)[node].is_stale |= is_stale;
}

void Worklist::touch_users(const Value& value, bool is_stale) {
  for (const Use use : value.uses()) touch(*use.node, is_stale);
}

uint16_t Worklist::take(const Node& node) {
  const uint16_t reach = std::exchange((*this)[node].reach, 0);
  queued_ -= reach > 0 ? 1 : 0;
  return reach;
}

void Worklist::watch_uses(const Value& value, const Node& node) {
  if (value.id() >= watchers_.size()) watchers_.resize(value.id() + value.id() / 2 + 1);
  std::vector<const Node*>& nodes = watchers_[value.id()];
  if (nodes.empty() || nodes.back() != &node) nodes.push_back(&node);
}

void Worklist::uses_changed(const Value& value) {
  if (value.id() >= watchers_.size()) return;
  for (const Node* node : watchers_[value.id()]) queue(*node, 1);
  watchers_[value.id()].clear();
}

bool Worklist::sweep(const Graph& graph, FunctionRef<void(Node&)> visit) {
  bool visited = false;
  // An erased node still leads on to the rest of the list.
  for (Node* node = &*graph.begin(); queued_ > 0 && node->next() != nullptr; node = node->next()) {
    if (const uint16_t reach = take(*node); reach > 0 && node->is_attached()) {
      visited = true;
      for (const Value* result : node->results()) {
        if (result == nullptr || reach == 1) continue;
        for (const Use use : result->uses()) queue(*use.node, reach - 1);
      }
      visit(*node);
    }
    if (!node->is_attached() || !(*this)[*node].has_bodies) continue;
    for (const Graph* body : node->bodies()) visited |= sweep(*body, visit);
  }
  return visited;
}

}  // namespace regraft
