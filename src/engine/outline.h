#pragma once

#include <span>
#include <vector>

#include "ir/model.h"

namespace regraft {

/// A constant up to this size may be compared, and copied into each function that reads it.
inline constexpr uint64_t kLargestCopiedConstant = 4096;

/// Nodes of one graph that become a call of a function.
struct Fragment {
  const Op* op = nullptr;
  std::string_view name;

  /// They move to the call.
  std::vector<Attribute> attributes;

  /// In the graph's order.
  std::vector<Node*> nodes;

  /// All else that the nodes read from outside must be a stored constant, which goes into the function.
  std::vector<Value*> inputs;

  /// They include every result that is used outside.
  std::vector<Value*> outputs;
};

/// Replaces each fragment by a call, returns the calls, and leaves the graphs sorted. The fragments must
/// not overlap or form a cycle. Composites with one operator and the same body share a function.
///
/// A call's results keep their names and facts. A body knows no types, since they may hold for one call
/// alone, unless it has quantized ones, which nothing could infer again; such a body is not shared.
std::vector<Node*> outline(Model& model, std::span<Fragment> fragments);

/// Visits the operands of `node`, and those within its bodies that come from outside it.
void for_each_read(Node& node, FunctionRef<void(Use)> visit);

/// The node of `graph` that is `node` or has it in a body; null if there is none.
Node* enclosing_node(Node& node, const Graph& graph);

/// Visits the main graph, the functions whose inputs have types, which a format may run without a call, and then the
/// bodies and functions that their nodes lead to, each once. It goes into no
/// composite or region, nor past a node that `is_closed` picks, which is asked after that node's graph was visited.
void for_each_host_graph(Model& model, FunctionRef<void(Graph&)> visit, FunctionRef<bool(const Node&)> is_closed);

}  // namespace regraft
