#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/model.h"

namespace regraft::diff {

/// A place in a `FlatGraph`.
using Index = uint32_t;
inline constexpr Index kNone = ~Index{0};

struct Edge {
  Index vertex;     ///< At the other end.
  uint32_t result;  ///< Which of the producer's results it carries.
  uint32_t slot;    ///< The operand that it is. The outputs of bodies and control edges come after all operands.
};

/// An attribute, a constant operand, or the encoding of a result.
struct Detail {
  std::string key;
  std::string text;  ///< Short, and safe to print.
  uint64_t hash;     ///< Of the whole value.
};

/// A node, or an input or output of a graph. Constants are details of their users, however the file stores them.
struct Vertex {
  /// Null for an input or an output.
  const Node* node = nullptr;

  /// Whether it is an input or an output of the main graph.
  bool is_interface = false;

  std::string op;  ///< Or `kInput`, or `kOutput`.
  std::string_view name;
  std::vector<std::string_view> results;
  std::string type;    ///< Of its first result.
  std::string inside;  ///< The body or function that it is in; empty in the main graph.

  /// Sorted by key. An attribute that has its default is left out.
  std::vector<Detail> details;

  /// Sorted by slot.
  std::vector<Edge> operands;
  std::vector<Edge> users;

  /// Hashes that no inner name affects: of the operator, and of all but where its operands come from.
  uint64_t kind = 0;
  uint64_t signature = 0;

  /// Whether `Model::node_count` counts it.
  bool is_operator() const { return node != nullptr && !node->op().has(Op::kLiteral); }
};

inline constexpr std::string_view kInput = "input";
inline constexpr std::string_view kOutput = "output";

/// The main graph, bodies and functions as one list, in which each vertex follows its operands but for the back
/// edges of loops. It stays valid while the model is edited, for as long as the model lives.
using FlatGraph = std::vector<Vertex>;

/// Requires a sorted and inferred model. Reads each weight once.
FlatGraph flatten(const Model& model);

}  // namespace regraft::diff
