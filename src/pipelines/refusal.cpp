#include "pipelines/refusal.h"

#include <algorithm>
#include <map>

#include "engine/decision_tree.h"
#include "engine/search.h"
#include "ir/inference.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr size_t kMostNames = 6;

/// Which nodes, by id, are among `seeds` or can be reached from them along data and control edges.
std::vector<bool> reach(const Graph& graph, std::span<Node* const> seeds, bool forward) {
  std::vector<std::vector<const Node*>> next(graph.model().node_id_limit());
  for (const Node& node : graph) {
    const auto link = [&](const Node* source) {
      if (source != nullptr) next[(forward ? source : &node)->id()].push_back(forward ? &node : source);
    };
    for (const Value* operand : node.operands()) link(operand != nullptr ? operand->producer() : nullptr);
    std::ranges::for_each(node.control_inputs(), link);
  }
  std::vector<bool> reached(next.size());
  for (std::vector<const Node*> pending(seeds.begin(), seeds.end()); !pending.empty();) {
    const uint32_t id = pending.back()->id();
    pending.pop_back();
    if (!reached[id]) pending.insert(pending.end(), next[id].begin(), next[id].end());
    reached[id] = true;
  }
  return reached;
}

/// The computed values that go from a node on one side to a node on the other.
std::vector<const Value*> crossing(const Graph& graph, const std::vector<bool>& side, bool from) {
  std::vector<const Value*> values;
  for (const Node& node : graph) {
    for (const Value* result : node.results()) {
      if (result == nullptr || result->constant || result->name.empty() || side[node.id()] != from) continue;
      const auto is_across = [&](Use use) { return use.node != &graph.sink() && side[use.node->id()] != from; };
      if (std::ranges::any_of(result->uses(), is_across)) values.push_back(result);
    }
  }
  return values;
}

std::string input_shape_of(const Value& value) {
  if (!value.type.shape) return fmt::format(" --input-shape {}:SIZES", value.name);
  std::string sizes;
  for (const Dim dim : *value.type.shape) {
    sizes += fmt::format("{}{}", sizes.empty() ? "" : ",", dim.is_static() ? dim.value() : -1);
  }
  return fmt::format(" --input-shape {}:{}", value.name, sizes);
}

std::string cuts(const Graph& graph, std::span<Node* const> left) {
  const auto more = [](const auto& values) {
    return values.size() > kMostNames ? fmt::format(" and {} more", values.size() - kMostNames) : "";
  };
  std::string after;
  const std::vector<const Value*> starts = crossing(graph, reach(graph, left, false), true);
  for (const Value* value : std::span(starts).first(std::min(starts.size(), kMostNames)))
    after += input_shape_of(*value);
  std::string before;
  const std::vector<const Value*> ends = crossing(graph, reach(graph, left, true), false);
  for (const Value* value : std::span(ends).first(std::min(ends.size(), kMostNames))) {
    before += fmt::format("{}{}", before.empty() ? "" : ",", value->name);
  }
  std::string help;
  if (!starts.empty())
    help += fmt::format("\nhelp: to convert what follows them, add{}{}", printable(after), more(starts));
  if (!ends.empty()) {
    help += fmt::format("\nhelp: to convert what precedes them, add --outputs {}{}", printable(before), more(ends));
  }
  return help;
}

}  // namespace

std::string why_not_lowered(Node& node, const DecisionTree& tree, std::span<const Rule* const> rules) {
  if (node.has_control_edges()) return "it has control edges that order something";
  if (const std::optional<std::string> problem = infer(node)) return "it cannot run: " + *problem;
  std::vector<uint32_t> candidates;
  tree.find(node, candidates);
  return candidates.empty() ? "" : explain(*rules[candidates.back()], node).reason;
}

void refuse_unconverted(const Model& model, std::span<Node* const> left, std::string_view format,
                        std::span<const Rule* const> rules) {
  if (left.empty()) return;
  const DecisionTree tree(rules);
  std::map<std::string_view, std::vector<Node*>> by_operator;
  std::vector<Node*> firsts;
  for (Node* node : left) {
    std::vector<Node*>& same = by_operator[node->op().name];
    if (same.empty()) firsts.push_back(node);
    same.push_back(node);
  }
  std::string list;
  for (Node* node : firsts) {
    const size_t count = by_operator[node->op().name].size();
    const std::string reason = why_not_lowered(*node, tree, rules);
    list += "\n  " + printable(fmt::format("{} '{}'{}{}{}", node->op().name, label(*node),
                                           count > 1 ? fmt::format(" and {} more", count - 1) : "",
                                           reason.empty() ? "" : ": ", reason));
  }
  fail("{} node{} cannot be converted to {}:{}{}", left.size(), left.size() == 1 ? "" : "s", format, list,
       cuts(model.graph(), left));
}

}  // namespace regraft
