#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "support/word_map.h"

namespace regraft {

/// Finds the twin, in the same graph, of a node, a constant or a computed shape. Each search also
/// remembers its argument. Entries may go stale with edits, so every hit is verified.
class Deduplicator {
 public:
  explicit Deduplicator(size_t expected_nodes) : nodes_(expected_nodes) {}

  /// A pure node with the same operator, operands and attributes.
  Node* twin_node(Node& node);

  /// A constant with the same bits. It reads a whole weight only if another begins like it.
  Value* twin_constant(Value& constant);

  /// A value whose symbolic elements are the same.
  Value* twin_by_elements(Value& value);

 private:
  Value* twin_by_all_bytes(Value& constant);

  struct Beginning {
    Value* first = nullptr;
    bool is_hashed = false;
  };

  WordMap<Node*> nodes_;
  WordMap<Beginning> beginnings_;
  WordMap<Value*> constants_;
  WordMap<Value*> shapes_;
};

}  // namespace regraft
