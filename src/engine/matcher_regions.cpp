// The parts of the matcher that search the graph, and do not just follow operands: further roots, dominators and
// the bodies of functions.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/matcher.h"
#include "ir/model.h"
#include "lang/rule_analysis.h"
#include "support/text.h"

namespace regraft {
namespace {

/// `start` and its siblings, and the results of the nodes of `graph` at most `depth` uses away, in the graph's order.
std::vector<Value*> downstream_of(Value& start, const Graph& graph, int depth) {
  std::vector<Value*> found;
  if (start.producer() == nullptr) found.push_back(&start);
  if (start.producer() != nullptr)
    std::ranges::remove_copy(start.producer()->results(), std::back_inserter(found), nullptr);
  std::set<const Node*> seen;
  for (size_t begin = 0; depth-- > 0 && begin < found.size();) {
    for (const size_t end = found.size(); begin < end; ++begin) {
      for (const Use use : found[begin]->uses()) {
        if (&use.node->graph() != &graph || !seen.insert(use.node).second) continue;
        std::ranges::remove_copy(use.node->results(), std::back_inserter(found), nullptr);
      }
    }
  }
  std::erase_if(found,
                [&graph](const Value* value) { return value->producer() == nullptr || &value->graph() != &graph; });
  std::ranges::stable_sort(found, [](const Value* a, const Value* b) {
    return a->producer() != b->producer() && a->producer()->precedes(*b->producer());
  });
  return found;
}

/// Constants and inputs are not part of the flow that a dominator follows.
bool flows(const Value* value) { return value != nullptr && value->producer() != nullptr && !value->constant; }

/// The nodes between `parent` and `child`, if all flow into `child` comes from `parent` through
/// `passable` values and none leaves on the way.
std::optional<std::vector<Node*>> region_between(const Value& parent, Node& child,
                                                 const std::set<const Value*>& passable) {
  std::vector<Node*> nodes{&child};
  std::set<const Node*> inside{&child};
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto operands = nodes[i]->operands();
    if (std::ranges::none_of(operands, flows)) return std::nullopt;
    for (const Value* operand : operands) {
      if (!flows(operand) || operand == &parent) continue;
      if (!passable.contains(operand)) return std::nullopt;
      if (inside.insert(operand->producer()).second) nodes.push_back(operand->producer());
    }
  }
  const auto stays_inside = [&inside](const Value* value) {
    return value == nullptr ||
           std::ranges::all_of(value->uses(), [&inside](Use use) { return inside.contains(use.node); });
  };
  nodes.erase(nodes.begin());
  const bool closed =
      std::ranges::all_of(nodes, [&](const Node* node) { return std::ranges::all_of(node->results(), stays_inside); });
  return closed && stays_inside(&parent) ? std::optional(nodes) : std::nullopt;
}

}  // namespace

bool Matcher::next_root(Next next) {
  const std::vector<const Pattern*>& patterns = match_.rule->roots;
  if (match_.roots.size() == patterns.size()) return next();
  const Pattern& pattern = *patterns[match_.roots.size()];
  Value* anchor = nullptr;
  for (const Slot slot : value_slots(pattern)) {
    Value* bound = match_.frame[static_cast<size_t>(slot)].value();
    if (bound != nullptr && (anchor == nullptr || bound->uses().size() < anchor->uses().size())) anchor = bound;
  }
  if (anchor == nullptr) return miss(pattern, nullptr);
  builder_.watch_uses(*anchor);
  for (Value* candidate : downstream_of(*anchor, builder_.graph(), depth_of(pattern))) {
    if (std::ranges::count(match_.roots, candidate) > 0) continue;
    match_.roots.push_back(candidate);
    if (value(pattern, candidate, [&] { return next_root(next); })) return true;
    match_.roots.pop_back();
  }
  return miss([&] { return fmt::format("no other node matches {}", pattern.location.text()); });
}

bool Matcher::inside(const Pattern& pattern, Value& result, Next next) {
  const Node* call = result.producer();
  if (call == nullptr || call->callee == nullptr || result.result_index() >= call->callee->body->outputs().size()) {
    return miss(
        [&] { return fmt::format("'{}' does not come from a function or a composite", printable(result.name)); });
  }
  calls_.push_back(call);
  const bool matched = value(pattern, call->callee->body->outputs()[result.result_index()], [&] {
    calls_.pop_back();
    const bool accepted = next();
    calls_.push_back(call);
    return accepted;
  });
  calls_.pop_back();
  return matched;
}

bool Matcher::outside(const Pattern& pattern, Value& parameter, Next next) {
  const Node* call = calls_.back();
  const auto parameters = call->callee->body->inputs();
  calls_.pop_back();
  const bool matched =
      value(pattern, call->operand(std::ranges::find(parameters, &parameter) - parameters.begin()), [&] {
        calls_.push_back(call);
        const bool accepted = next();
        calls_.pop_back();
        return accepted;
      });
  calls_.push_back(call);
  return matched;
}

bool Matcher::dominated(const Pattern& pattern, Value& child, Next next) {
  if (child.producer() == nullptr) return miss(pattern, &child);
  const Pattern& parent = *pattern.children[0];
  std::vector<Value*> parents;
  std::set<const Value*> seen;
  std::set<const Value*> passable;
  std::vector<const Node*> frontier{child.producer()};
  for (size_t i = 0; i < frontier.size() && i < Rule::kUnboundedDepth; ++i) {
    for (Value* operand : frontier[i]->operands()) {
      if (!flows(operand) || !seen.insert(operand).second) continue;
      builder_.watch_uses(*operand);
      if (probe(parent, *operand)) parents.push_back(operand);
      if (!probe(*pattern.children[1], *operand)) continue;
      passable.insert(operand);
      frontier.push_back(operand->producer());
    }
  }
  for (Value* candidate : parents) {
    const auto region = region_between(*candidate, *child.producer(), passable);
    if (!region) continue;
    const Checkpoint before = checkpoint();
    for (Node* node : *region) match_.nodes.push_back({node, nullptr});
    if (value(parent, candidate, next)) return true;
    roll_back(before);
  }
  return miss([&] {
    return fmt::format("no {} sends all of its flow, and nothing else, through {}", parent.location.text(),
                       pattern.children[1]->location.text());
  });
}

}  // namespace regraft
