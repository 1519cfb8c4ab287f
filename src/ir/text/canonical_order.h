#pragma once

#include <unordered_map>
#include <vector>

#include "ir/model.h"

namespace regraft::text {

/// The attributes that differ from their defaults, by name.
std::vector<const Attribute*> telling_attributes(const Node& node);

/// Orders nodes by structure alone: depth first from the outputs, and then from the nodes that nothing needs.
class CanonicalOrder {
 public:
  explicit CanonicalOrder(const Model& model);

  /// Without the nodes that only store a constant.
  const std::vector<const Node*>& nodes_of(const Graph& graph) const { return orders_.at(&graph); }

 private:
  void order(const Graph& graph, uint64_t depth);
  uint64_t hash_of(const Node& node) const;
  uint64_t hash_of(const Value* value) const;
  void add_dependencies(const Graph& graph, const Node& node, std::vector<const Node*>& found) const;
  void visit(const Node& root, std::vector<const Node*>& order);

  std::unordered_map<const Graph*, std::vector<const Node*>> orders_;
  std::vector<uint64_t> node_hashes_;
  std::vector<uint64_t> input_hashes_;
  std::vector<bool> visited_;
};

}  // namespace regraft::text
