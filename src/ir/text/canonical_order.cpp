#include "ir/text/canonical_order.h"

#include <algorithm>

#include "ir/dialect.h"
#include "ir/text/spelling.h"
#include "support/hash.h"

namespace regraft::text {
namespace {

bool stores_constant(const Node& node) { return node.result() != nullptr && is_stored_constant(*node.result()); }

bool is_needed(const Node& node) {
  return node.has_control_users() ||
         std::ranges::any_of(node.results(), [](const Value* value) { return value && !value->uses().empty(); });
}

}  // namespace

std::vector<const Attribute*> telling_attributes(const Node& node) {
  const Dialect* dialect = node.op().dialect;
  std::vector<const Attribute*> telling;
  for (const Attribute& attribute : node.attributes) {
    const auto usual = dialect != nullptr ? dialect->default_attribute(node, attribute.name) : std::nullopt;
    if (!usual || !identical(*usual, attribute.value)) telling.push_back(&attribute);
  }
  std::ranges::sort(telling, {}, &Attribute::name);
  return telling;
}

CanonicalOrder::CanonicalOrder(const Model& model)
    : node_hashes_(model.node_id_limit()), input_hashes_(model.value_id_limit()), visited_(model.node_id_limit()) {
  for (const Graph* graph : model.outermost_graphs()) order(*graph, 0);
}

uint64_t CanonicalOrder::hash_of(const Value* value) const {
  if (value == nullptr) return 0;
  if (is_stored_constant(*value)) return hash_text(spell_constant(value->constant));
  if (value->producer() == nullptr) return input_hashes_[value->id()];
  return hash_word(value->result_index(), node_hashes_[value->producer()->id()]);
}

uint64_t CanonicalOrder::hash_of(const Node& node) const {
  uint64_t hash = hash_text(node.op().name, hash_text(node.op().domain));
  for (size_t i = 0; i < node.operand_count(); ++i) hash = hash_word(hash_of(node.operand(i)), hash);
  for (const Node* input : node.control_inputs()) hash = hash_word(node_hashes_[input->id()], hash);
  for (const Attribute* attribute : telling_attributes(node)) {
    hash = hash_text(attribute->name, hash);
    if (Graph* const* body = std::get_if<Graph*>(&attribute->value)) {
      hash = hash_word(hash_of((*body)->sink()), hash);
    } else if (kind_of(attribute->value) != AttributeKind::kOpaque) {
      hash = hash_text(spell_attribute(attribute->value), hash);
    }
  }
  return hash;
}

/// Appends the nodes of `graph` that `node` needs, in the order in which its text mentions them.
void CanonicalOrder::add_dependencies(const Graph& graph, const Node& node, std::vector<const Node*>& found) const {
  const auto add = [&](const Node* needed) {
    if (needed != nullptr && &needed->graph() == &graph && !stores_constant(*needed)) found.push_back(needed);
  };
  for (const Value* operand : node.operands()) add(operand != nullptr ? operand->producer() : nullptr);
  for (const Node* input : node.control_inputs()) add(input);
  if (node.bodies().empty()) return;
  for (const Attribute* attribute : telling_attributes(node)) {
    if (Graph* const* body = std::get_if<Graph*>(&attribute->value)) {
      for (const Node* inner : nodes_of(**body)) add_dependencies(graph, *inner, found);
      add_dependencies(graph, (*body)->sink(), found);
    }
  }
}

void CanonicalOrder::visit(const Node& root, std::vector<const Node*>& order) {
  struct Step {
    const Node* node;
    bool expanded;
  };
  std::vector<Step> stack{{&root, false}};
  std::vector<const Node*> dependencies;
  while (!stack.empty()) {
    const auto [node, expanded] = stack.back();
    stack.pop_back();
    if (expanded && node != &node->graph().sink()) order.push_back(node);
    if (visited_[node->id()]) continue;
    visited_[node->id()] = true;
    stack.push_back({node, true});
    dependencies.clear();
    add_dependencies(node->graph(), *node, dependencies);
    std::ranges::reverse(dependencies);
    for (const Node* dependency : dependencies) stack.push_back({dependency, false});
  }
}

void CanonicalOrder::order(const Graph& graph, uint64_t depth) {
  for (size_t i = 0; i < graph.inputs().size(); ++i)
    input_hashes_[graph.inputs()[i]->id()] = hash_word(i, depth << 32U);
  std::vector<const Node*> rest;
  for (const Node& node : graph) {
    if (stores_constant(node)) continue;
    for (const Graph* body : node.bodies()) order(*body, depth + 1);
    node_hashes_[node.id()] = hash_of(node);
    rest.push_back(&node);
  }
  std::vector<const Node*>& nodes = orders_[&graph];
  visit(graph.sink(), nodes);
  // Of the needed nodes, only those on an unused loop are still to be reached at the end.
  std::ranges::stable_sort(rest, {},
                           [this](const Node* node) { return std::pair(is_needed(*node), node_hashes_[node->id()]); });
  for (const Node* node : rest) visit(*node, nodes);
}

}  // namespace regraft::text
