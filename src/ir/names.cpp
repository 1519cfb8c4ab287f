#include "ir/names.h"

#include <fmt/core.h>

#include "ir/model.h"
#include "support/text_map.h"

namespace regraft {
namespace {

/// Chains of nameless values would otherwise have names of quadratic total length.
constexpr size_t kLongestStem = 200;

/// A pool of names, some of which are held by the graphs that are being visited.
class Names {
 public:
  Names(Model& model, size_t expected) : model_(model), uses_(expected) {}

  /// Takes the name for the graph, unless it or a graph around it has.
  bool claim(std::string_view name, const Graph& graph) {
    const Graph*& holder = uses_.insert(name).first->holder;
    for (const Graph* around = &graph; holder != nullptr; around = &around->owner()->graph()) {
      if (around == holder) return false;
      if (around->owner() == nullptr) break;
    }
    holder = &graph;
    return true;
  }

  /// A name that no graph has claimed: `stem`, with a number if need be.
  std::string_view invent(std::string stem) {
    const std::string_view kept = model_.keep(std::move(stem));
    if (uses_.insert(kept).second) return kept;
    while (true) {
      std::string name = fmt::format("{}_{}", kept, ++uses_.insert(kept).first->last_suffix);
      if (uses_.find(name) == nullptr) return invent(std::move(name));
    }
  }

 private:
  struct NameUse {
    const Graph* holder = nullptr;
    uint32_t last_suffix = 0;
  };

  Model& model_;
  TextMap<NameUse> uses_;
};

std::string stem_of(const Node& node) {
  return std::string(node.name.empty() ? node.op().name : node.name.substr(0, kLongestStem));
}

std::string stem_of(const Value& value) {
  if (!value.name.empty()) return std::string(value.name);
  if (const Node* producer = value.producer()) {
    return fmt::format("{}_output_{}", stem_of(*producer), value.result_index());
  }
  if (value.is_input()) return "input";
  if (value.uses().empty() || value.is_output()) return "constant";
  return fmt::format("{}_input_{}", stem_of(*value.uses()[0].node), value.uses()[0].operand);
}

void name_nodes(Graph& graph) {
  Names names(graph.model(), graph.owner() == nullptr ? graph.sink().rank() : 0);
  std::vector<Node*> clashing;
  for (Node& node : graph) {
    if (!node.name.empty() && !names.claim(node.name, graph)) clashing.push_back(&node);
  }
  for (Node* node : clashing) node->name = names.invent(std::string(node->name));
}

/// Appends the values whose names are missing or taken to `waiting`.
void claim_names(Graph& graph, Names& names, std::vector<bool>& seen, std::vector<Value*>& waiting) {
  const auto claim = [&](Value* value) {
    if (value == nullptr || &value->graph() != &graph || seen[value->id()]) return;
    seen[value->id()] = true;
    if (value->name.empty() || !names.claim(value->name, graph)) waiting.push_back(value);
  };
  for (Value* input : graph.inputs()) claim(input);
  for (Value* output : graph.outputs()) claim(output);
  std::vector<Value*> inner = graph.constants();
  std::vector<Graph*> bodies;
  for (Node& node : graph) {
    for (Value* result : node.results()) {
      if (result != nullptr) inner.push_back(result);
    }
    for (Graph* body : node.bodies()) bodies.push_back(body);
  }
  for (Value* value : inner) {
    if (value->is_protected) claim(value);
  }
  for (Value* value : inner) claim(value);
  name_nodes(graph);
  for (Graph* body : bodies) claim_names(*body, names, seen, waiting);
}

}  // namespace

void assign_names(Model& model) {
  std::vector<bool> seen(model.value_id_limit());
  for (Graph* graph : model.outermost_graphs()) {
    Names names(model, graph->sink().rank());
    std::vector<Value*> waiting;
    claim_names(*graph, names, seen, waiting);
    for (Value* value : waiting) value->name = names.invent(stem_of(*value));
  }
}

}  // namespace regraft
