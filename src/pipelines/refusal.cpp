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
  if (!value.type.shape) return fmt::format("--input-shape {}:SIZES", value.name);
  std::string sizes;
  for (const Dim dim : *value.type.shape) {
    sizes += fmt::format("{}{}", sizes.empty() ? "" : ",", dim.is_static() ? dim.value() : -1);
  }
  return fmt::format("--input-shape {}:{}", value.name, sizes);
}

std::string list_of(std::span<const Value* const> values, std::string (*spell)(const Value&),
                    std::string_view between) {
  std::string list;
  for (const Value* value : values.first(std::min(values.size(), kMostNames))) {
    list += fmt::format("{}{}", list.empty() ? "" : between, printable(spell(*value)));
  }
  return values.size() > kMostNames ? fmt::format("{} and {} more", list, values.size() - kMostNames) : list;
}

std::string outputs_option(std::span<const Value* const> values) {
  return "--outputs " + list_of(
                            values, [](const Value& value) { return std::string(value.name); }, ",");
}

std::string cuts(const Graph& graph, std::span<Node* const> left) {
  std::string help;
  const std::vector<bool> is_before = reach(graph, left, false);
  if (const std::vector<const Value*> starts = crossing(graph, is_before, true); !starts.empty()) {
    help += "\nhelp: to convert what follows them, add " + list_of(starts, input_shape_of, " ");
    std::vector<const Value*> kept(graph.outputs().begin(), graph.outputs().end());
    const auto is_cut_off = [&](const Value* output) {
      return output->producer() != nullptr && is_before[output->producer()->id()];
    };
    if (std::erase_if(kept, is_cut_off) > 0) help += " " + outputs_option(kept);
  }
  if (const std::vector<const Value*> ends = crossing(graph, reach(graph, left, true), false); !ends.empty()) {
    help += "\nhelp: to convert what precedes them, add " + outputs_option(ends);
  }
  return help;
}

std::string_view why_no_rule(std::string_view op) {
  constexpr std::string_view kControlFlow[] = {"Enter", "Exit", "LoopCond", "Merge", "NextIteration", "Switch"};
  if (std::ranges::count(kControlFlow, op) > 0 || op.starts_with("TensorArray")) return "TensorFlow 1 control flow";
  if (op == "DecodeWav" || op == "AudioSpectrogram" || op == "Mfcc") return "audio decoding";
  if (op.starts_with("Var") || op == "ReadVariableOp") return "a variable, so the graph is not frozen";
  return "no rule converts this operator";
}

/// The places of the rules that are meant for the node's operator.
std::vector<uint32_t> rules_for(const Node& node, const DecisionTree& tree) {
  std::vector<uint32_t> candidates;
  tree.find(node, candidates);
  return candidates;
}

}  // namespace

std::string why_not_lowered(Node& node, const DecisionTree& tree, std::span<const Rule* const> rules) {
  if (const std::optional<std::string> problem = infer(node)) return "it cannot run: " + *problem;
  Explanation best;
  for (const uint32_t place : rules_for(node, tree)) {
    if (node.has_control_edges()) return "it has control edges that order something";
    if (Explanation next = explain(*rules[place], node); next.matches || !best.matches) best = std::move(next);
  }
  return best.reason;
}

void refuse_unconverted(const Model& model, std::span<Node* const> left, std::string_view format,
                        std::span<const Rule* const> rules) {
  if (left.empty()) return;
  const DecisionTree tree(rules);
  // Within a loop or a branch even constants are hidden, so ordinary operators there stay through no fault of theirs.
  std::vector<Node*> steering(left.begin(), left.end());
  std::erase_if(steering, [](const Node* node) { return node->op().name != "Enter" && node->op().name != "Switch"; });
  const std::vector<bool> is_steered = reach(model.graph(), steering, true);
  size_t steered = 0;
  std::map<std::string_view, std::vector<Node*>> by_operator;
  std::vector<Node*> firsts;
  for (Node* node : left) {
    if (is_steered[node->id()] && (node->op().has(Op::kLiteral) || !rules_for(*node, tree).empty())) {
      ++steered;
      continue;
    }
    std::vector<Node*>& same = by_operator[node->op().name];
    if (same.empty()) firsts.push_back(node);
    same.push_back(node);
  }
  std::string list;
  for (Node* node : firsts) {
    const size_t count = by_operator[node->op().name].size();
    std::string reason = why_not_lowered(*node, tree, rules);
    if (reason.empty()) reason = why_no_rule(node->op().name);
    list += "\n  " + printable(fmt::format("{} '{}'{}: {}", node->op().name, label(*node),
                                           count > 1 ? fmt::format(" and {} more", count - 1) : "", reason));
  }
  if (steered > 0) list += fmt::format("\n  {} other nodes, which lie in or behind that control flow", steered);
  fail("{} cannot be converted to {}:{}{}", counted(left.size(), "node"), format, list, cuts(model.graph(), left));
}

}  // namespace regraft
