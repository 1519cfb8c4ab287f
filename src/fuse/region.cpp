#include "fuse/region.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "engine/observer.h"
#include "ir/succession.h"

namespace regraft::fuse {
namespace {

using Nodes = std::unordered_set<const Node*>;

constexpr size_t kLargestRegion = 200;

/// Keeps the time linear where every product has a reader at the end of the graph.
constexpr int kLongestReach = 2000;

bool depends_on(const Node& node, const Nodes& nodes) {
  std::vector<Node*> dependencies;
  node.add_dependencies(dependencies);
  return std::ranges::any_of(dependencies, [&nodes](const Node* other) { return nodes.contains(other); });
}

/// What `value` repeats; null for a fill.
const Value* unexpanded(const Value* value) {
  const Node* producer = value->producer();
  if (producer == nullptr || !is_expansion(*producer)) return value;
  return producer->operand_count() > 1 ? producer->operand(0) : nullptr;
}

/// Nothing that reads such a node could be part of the region.
bool ends_region(const Node& node, const Value& product) {
  const std::optional<Shape>& shape = node.result()->type.shape;
  return shape && equal(*shape, *product.type.shape) == Answer::kNo;
}

/// The nodes from the region's first to its last that are in it or depend on it, in order.
std::vector<Node*> span_of(const Region& region) {
  Nodes dependent(region.begin(), region.end());
  std::vector<Node*> span;
  for (Node* node = region.front(); node != region.back()->next(); node = node->next()) {
    if (!dependent.contains(node) && !depends_on(*node, dependent)) continue;
    dependent.insert(node);
    span.push_back(node);
  }
  return span;
}

bool is_needed(const Value* value, const Nodes& going) {
  return value != nullptr && (value->is_protected || std::ranges::any_of(value->uses(), [&going](Use use) {
                                return !going.contains(use.node);
                              }));
}

/// The region, and the nodes that only take a shape from it for its own expansions.
Nodes going_with(const Region& region, const std::vector<Node*>& span) {
  Nodes going(region.begin(), region.end());
  for (size_t i = span.size(); i-- > 0;) {
    const auto stays = [&going](const Value* result) { return is_needed(result, going); };
    if (span[i]->op().effect == Effect::kPure && std::ranges::none_of(span[i]->results(), stays)) going.insert(span[i]);
  }
  return going;
}

void erase_unused(std::vector<Value*> pending) {
  while (!pending.empty()) {
    Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || value->is_erased() || value->is_input() || is_needed(value, {})) continue;
    Node* producer = value->producer();
    if (producer == nullptr) {
      value->graph().erase_constant(*value);
    } else if (producer->op().effect == Effect::kPure && producer->results().size() == 1 &&
               producer->bodies().empty()) {
      pending.insert(pending.end(), producer->operands().begin(), producer->operands().end());
      producer->graph().erase(*producer);
    }
  }
}

}  // namespace

bool is_expansion(const Node& node) {
  const auto repeats = [](const Node* other) {
    return other != nullptr && other->view == Node::View::kCurrent && other->op().domain == "onnx" &&
           (other->op().name == "Expand" || other->op().name == "ConstantOfShape");
  };
  return repeats(&node) && std::ranges::none_of(node.operands(), [&](const Value* operand) {
           return operand != nullptr && repeats(operand->producer());
         });
}

Region candidate_region(Node& product, std::vector<Declined>& stops) {
  Region region;
  Nodes open;
  Nodes dependent;
  Nodes readers = {&product};
  const auto comes_from_outside = [&](const Value* operand) {
    if (operand == nullptr || open.contains(operand->producer())) return false;
    operand = unexpanded(operand);
    return operand != nullptr && dependent.contains(operand->producer());
  };
  Node* node = &product;
  for (int reach = 0; !readers.empty() && reach < kLongestReach; ++reach, node = node->next()) {
    const bool is_reader = readers.erase(node) > 0;
    if (!is_reader && !depends_on(*node, dependent)) continue;
    dependent.insert(node);
    if (!is_reader || node->op().name == "Shape") continue;
    if (node->results().size() != 1 || node->result() == nullptr || !node->bodies().empty()) {
      stops.push_back({node, "is not element-wise"});
    } else if (std::ranges::any_of(node->operands(), comes_from_outside)) {
      stops.push_back({node, "has an operand that is computed from the product outside the epilogue"});
    } else if (region.size() == kLargestRegion) {
      stops.push_back({node, fmt::format("is past the limit of {} nodes", kLargestRegion)});
    } else {
      region.push_back(node);
      if (ends_region(*node, *product.result())) continue;
      open.insert(node);
      for (const Use use : node->result()->uses()) {
        if (&use.node->graph() == &product.graph() && use.node != &product.graph().sink()) readers.insert(use.node);
      }
    }
  }
  return region;
}

void remove_from(Region& region, const Node& node) {
  Nodes removed = {&node};
  const auto is_removed = [&removed](const Value* operand) {
    return operand != nullptr && removed.contains(operand->producer());
  };
  for (const Node* member : region) {
    if (std::ranges::any_of(member->operands(), is_removed)) removed.insert(member);
  }
  std::erase_if(region, [&removed](const Node* member) { return removed.contains(member); });
}

std::vector<Value*> outputs_of(const Region& region) {
  const Nodes going = going_with(region, span_of(region));
  std::vector<Value*> outputs;
  for (const Node* node : region) {
    if (is_needed(node->result(), going)) outputs.push_back(node->result());
  }
  return outputs;
}

void replace_region(const Region& region, std::span<Value* const> outputs, std::span<Node* const> nodes) {
  announce("fuse", region, {}, outputs, nodes.back()->results());
  Graph& graph = region.front()->graph();
  const std::vector<Node*> span = span_of(region);
  const Nodes going = going_with(region, span);
  Node& position = *region.back()->next();
  for (Node* node : nodes) graph.insert_before(position, *node);
  for (size_t i = 0; i < outputs.size(); ++i) succeed(*outputs[i], *nodes.back()->result(i));
  std::vector<Value*> released;
  for (Node* node : span) {
    if (going.contains(node)) {
      released.insert(released.end(), node->operands().begin(), node->operands().end());
      graph.erase(*node);
    } else {
      graph.move_before(position, *node);
    }
  }
  erase_unused(std::move(released));
}

}  // namespace regraft::fuse
