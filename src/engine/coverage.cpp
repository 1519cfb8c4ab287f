#include "engine/coverage.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ir/composite.h"
#include "support/text.h"

namespace regraft {
namespace {

/// How many of a node's descendants are tried as the root of a composite that might hold it.
constexpr size_t kMostRootsTried = 12;

/// Finds the places at which a pattern can have an operator.
struct Places {
  const Op& op;
  bool at_root = false;
  bool inside = false;
  std::set<std::tuple<const Pattern*, bool, bool>> seen = {};

  void visit(const Pattern& pattern, bool is_root, bool is_callee) {
    using Kind = Pattern::Kind;
    if (!seen.emplace(&pattern, is_root, is_callee).second) return;
    const bool fits = (pattern.op == nullptr || pattern.op == &op) && (op.traits & pattern.traits) == pattern.traits;
    if ((pattern.kind == Kind::kOperator && fits) || (pattern.kind == Kind::kAny && is_callee))
      (is_root ? at_root : inside) = true;
    for (size_t i = 0; i < (pattern.kind == Kind::kInside ? 1 : pattern.children.size()); ++i) {
      const bool is_call = pattern.kind == Kind::kCall;
      const bool is_same_node = is_call ? i == 0 : pattern.kind != Kind::kDominates || i == 2;
      visit(*pattern.children[i], is_root && is_same_node, is_same_node && (is_call || is_callee));
    }
  }
};

/// The node and its nearest descendants in its graph.
std::vector<Node*> nodes_from(Node& node) {
  std::vector<Node*> found{&node};
  for (size_t i = 0; i < found.size(); ++i) {
    for (const Value* result : found[i]->results()) {
      if (result == nullptr) continue;
      for (const Use use : result->uses().first(std::min(result->uses().size(), kMostRootsTried))) {
        if (found.size() > kMostRootsTried) return found;
        if (&use.node->graph() == &node.graph() && std::ranges::count(found, use.node) == 0) found.push_back(use.node);
      }
    }
  }
  return found;
}

std::string only_inside(const Rule& rule, const Node& node) {
  return fmt::format("{} is covered only as part of {}, which is {}", printable(operator_name(node)),
                     printable(rule.name),
                     rule.roots[0]->location.source != nullptr ? rule.roots[0]->location.text() : "longer");
}

}  // namespace

void Coverage::keep_better(Finding& best, Finding other) {
  if (std::pair(other.kind, other.progress) > std::pair(best.kind, best.progress)) best = std::move(other);
}

void Coverage::note_refusal(const Rule& rule, std::span<Node* const> nodes, const std::string& reason,
                            bool of_lowering) {
  const Finding finding{of_lowering ? Kind::kStated : Kind::kRefused, static_cast<int>(nodes.size()), &rule,
                        fmt::format("{} matches, but {}", printable(rule.name), reason)};
  for (const Node* node : nodes) keep_better(refusals_[node], finding);
}

const Coverage::Roles& Coverage::roles_of(const Op& op) {
  const auto [entry, is_new] = roles_.try_emplace(&op);
  if (!is_new) return entry->second;
  for (const Rule* rule : rules_) {
    Places places{op};
    for (const Pattern* root : rule->roots) places.visit(*root, root == rule->roots[0], false);
    if (places.at_root) entry->second.at_root.push_back(rule);
    if (places.inside) entry->second.inside.push_back(rule);
  }
  return entry->second;
}

Coverage::Finding Coverage::attempt(const Rule& rule, Node& root) {
  Matcher::Miss miss;
  matcher_.explain_into(&miss);
  // A whole match was refused, and `note_refusal` has the reason.
  const bool matches = matcher_.match(rule, root, [](const Match& match) { return !match.nodes.empty(); });
  matcher_.explain_into(nullptr);
  if (matches || miss.progress < 0) return {};
  if (miss.is_stated) return {Kind::kStated, miss.progress, &rule, std::move(miss.reason)};
  return {Kind::kFailedTest, miss.progress, &rule, fmt::format("{}: {}", printable(rule.name), miss.reason)};
}

/// If the pattern fits around the node, the fault lies with the rule's conditions.
Coverage::Finding Coverage::attempt_around(const Rule& rule, Node& node) {
  const auto [shape, is_new] = shapes_.try_emplace(&rule, rule);
  if (is_new) shape->second.clauses.clear();
  const auto has_node = [&node](const Match& match) {
    return std::ranges::count(match.nodes, &node, &MatchedNode::node) > 0;
  };
  if (!rule.clauses.empty()) {
    for (Node* root : nodes_from(node)) {
      if (root != &node && matcher_.match(shape->second, *root, has_node)) {
        if (Finding found = attempt(rule, *root); found.kind != Kind::kNone) return found;
      }
    }
  }
  return {Kind::kOnlyInside, 0, &rule, only_inside(rule, node)};
}

LeftOut Coverage::explain(Node& node) {
  if (is_region(node.callee)) return {&node, nullptr, "it is a region already"};
  const Roles& roles = roles_of(node.op());
  Finding best;
  if (const auto refusal = refusals_.find(&node); refusal != refusals_.end()) best = refusal->second;
  for (const Rule* rule : roles.at_root) keep_better(best, attempt(*rule, node));
  for (const Rule* rule : roles.inside) keep_better(best, attempt_around(*rule, node));
  if (best.kind == Kind::kNone) {
    best.reason = "no composite covers " + printable(operator_name(node));
  }
  return {&node, best.rule, std::move(best.reason)};
}

}  // namespace regraft
