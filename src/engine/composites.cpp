#include "engine/composites.h"

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "engine/coverage.h"
#include "engine/decision_tree.h"
#include "engine/search.h"
#include "engine/transaction.h"
#include "ir/composite.h"
#include "ir/dialect.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

using Refusal = std::optional<std::string>;

/// How many bytes of constants one lowering may add.
constexpr uint64_t kLoweringLimit = uint64_t{64} << 20U;

const Op& operator_of(const Rule& rule, const Model& model) {
  const std::string_view name = rule.name.empty() ? std::string_view("pattern") : rule.name;
  const size_t dot = name.rfind('.');
  const Op& op = resolve_op(dot == std::string_view::npos ? "composite" : name.substr(0, dot), name.substr(dot + 1));
  const bool is_reserved = op.dialect != nullptr || op.domain == model.dialect || op.domain.starts_with("ai.onnx");
  if (!is_reserved && !op.domain.empty() && !op.name.empty() && op.name.find(kOverloadSeparator) == std::string::npos)
    return op;
  const std::string message = fmt::format("a composite cannot be called '{}'", printable(name));
  const std::string help = fmt::format("write TARGET.NAME, with a target of your own and no '{}'", kOverloadSeparator);
  if (rule.location.source != nullptr) rule.location.source->fail_at(rule.location.span, message, help);
  fail("{}\nhelp: {}", message, help);
}

bool refers_to_caller(const Node& node) {
  return std::ranges::any_of(node.attributes, [](const Attribute& attribute) {
    bool refers = kind_of(attribute.value) == AttributeKind::kReference;
    if (Graph* const* body = std::get_if<Graph*>(&attribute.value)) {
      for (const Node& inner : **body) refers |= refers_to_caller(inner);
    }
    return refers;
  });
}

/// Decides which match each node belongs to. The graphs do not change.
class Claims {
 public:
  Claims(Model& model, std::span<const Rule* const> rules, const CompositeOptions& options)
      : rules_(rules),
        options_(options),
        tree_(rules),
        folder_(kLoweringLimit, model.file_size),
        owners_(model.node_id_limit(), kFree),
        stamps_(model.node_id_limit()) {
    for (const Rule* rule : rules) operators_.push_back(&operator_of(*rule, model));
  }

  bool has(const Node& node) const { return owners_[node.id()] != kFree; }

  void claim_in(const Graph& graph) {
    std::vector<std::pair<uint32_t, Node*>> attempts;
    std::vector<uint32_t> candidates;
    for (Node& node : graph) {
      if (node.op().has(Op::kLiteral)) continue;
      tree_.find(node, candidates);
      for (const uint32_t index : candidates) attempts.emplace_back(index, &node);
    }
    std::ranges::reverse(attempts);
    std::ranges::stable_sort(attempts, {}, [](const auto& attempt) { return attempt.first; });
    spans_.clear();
    for (const auto& attempt : attempts) {
      if (has(*attempt.second)) continue;
      matcher_.match(*rules_[attempt.first], *attempt.second,
                     [&](Match& match) { return claim(match, *operators_[attempt.first]); });
    }
  }

  /// Moves the claims of `graph` out, in its order, and explains the other nodes if asked to.
  void hand_over(const Graph& graph, Composites& result) {
    for (Node& node : graph) {
      if (has(node)) {
        Composite& claim = claims_[owners_[node.id()]];
        if (claim.fragment.nodes.back() == &node) result.found.push_back(std::move(claim));
      } else if (options_.explains && !node.op().has(Op::kLiteral) && !is_composite(node.callee)) {
        result.left_out.push_back(coverage_.explain(node));
      }
    }
    claims_.clear();
  }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;

  bool is_member(const Node* node) const {
    return node != nullptr && node->id() < stamps_.size() && stamps_[node->id()] == stamp_;
  }
  bool stays_inside(const Use use, const Graph& graph) const { return is_member(enclosing_node(*use.node, graph)); }

  bool claim(Match& match, const Op& op) {
    std::vector<Node*> nodes = distinct_nodes(match.nodes);
    std::erase_if(nodes, [](const Node* node) { return node->op().has(Op::kLiteral); });
    ++stamp_;
    for (const Node* node : nodes) stamps_[node->id()] = stamp_;
    std::vector<const Node*> roots;
    for (const Value* root : match.roots) {
      if (!is_member(root->producer())) return false;
      if (std::ranges::count(roots, root->producer()) == 0) roots.push_back(root->producer());
    }

    Refusal refusal = check_nodes(nodes);
    if (!refusal) refusal = check_inner_values(nodes, roots);
    if (!refusal && roots.size() > 1) refusal = check_cycle(nodes);
    if (!refusal && options_.veto) refusal = options_.veto(match);
    std::vector<Term> lowering;
    if (!refusal && !match.rule->results.empty()) refusal = build_lowering(match, lowering);
    if (refusal) {
      if (options_.explains) coverage_.note_refusal(*match.rule, nodes, *refusal, !lowering.empty());
      return false;
    }

    for (const Node* node : nodes) owners_[node->id()] = static_cast<uint32_t>(claims_.size());
    if (roots.size() > 1) add_span(nodes.front()->rank(), nodes.back()->rank());
    Fragment fragment{&op, roots[0]->name, attributes_of(*match.rule, nodes), {}, inputs_of(match, nodes)};
    for (const Node* root : roots)
      std::ranges::remove_copy(root->results(), std::back_inserter(fragment.outputs), nullptr);
    fragment.nodes = std::move(nodes);
    claims_.push_back({match.rule, std::move(fragment), nullptr, lowering.empty() ? Match() : match, lowering});
    return true;
  }

  Refusal build_lowering(Match& match, std::vector<Term>& lowering) {
    lowering = evaluator_.results_of(*match.rule, match.frame);
    const Transaction transaction(match, lowering, builder_, folder_);
    return transaction.refusal() ? Refusal(transaction.refusal()->reason) : std::nullopt;
  }

  Refusal check_nodes(std::span<Node* const> nodes) const {
    for (const Node* node : nodes) {
      if (has(*node)) {
        return fmt::format("{} is already part of {}", describe(*node),
                           printable(claims_[owners_[node->id()]].rule->name));
      }
      if (node->has_control_edges() || node->op().has(Op::kBackEdge)) return describe(*node) + " steers control flow";
      if (refers_to_caller(*node)) return describe(*node) + " takes an attribute from the caller of its function";
    }
    return std::nullopt;
  }

  Refusal check_inner_values(std::span<Node* const> nodes, std::span<const Node* const> roots) const {
    for (const Node* node : nodes) {
      if (std::ranges::count(roots, node) > 0) continue;
      for (const Value* result : node->results()) {
        if (result == nullptr) continue;
        const auto refuse = [result](std::string_view why) {
          return fmt::format("the inner value '{}' is {}", printable(result->name), why);
        };
        if (result->is_protected) return refuse("protected");
        if (result->is_output()) return refuse("also an output");
        for (const Use use : result->uses()) {
          if (!stays_inside(use, node->graph()))
            return refuse("also used by " + describe(*enclosing_node(*use.node, node->graph())));
        }
      }
    }
    return std::nullopt;
  }

  /// With one root and no leak, all that leaves a match follows all that enters, so only several roots can close a
  /// cycle. A path may go through other claims, and within those that have several roots even backwards.
  Refusal check_cycle(std::span<Node* const> nodes) const {
    uint32_t lowest = nodes.front()->rank();
    if (const auto span = spans_.lower_bound(lowest); span != spans_.end()) lowest = std::min(lowest, span->second);
    std::vector<Node*> pending;
    for (const Node* node : nodes) node->add_dependencies(pending);
    std::erase_if(pending, [this](const Node* node) { return is_member(node); });
    std::unordered_set<const Node*> seen;
    while (!pending.empty()) {
      const Node* node = pending.back();
      pending.pop_back();
      if (is_member(node))
        return fmt::format("it would make a cycle: the match reads a value that depends on its own {}",
                           describe(*node));
      if (node->rank() < lowest || !seen.insert(node).second) continue;
      node->add_dependencies(pending);
      if (!has(*node)) continue;
      const std::vector<Node*>& others = claims_[owners_[node->id()]].fragment.nodes;
      if (node == others.back()) {
        pending.insert(pending.end(), others.begin(), others.end());
      } else {
        pending.push_back(others.back());
      }
    }
    return std::nullopt;
  }

  void add_span(uint32_t first, uint32_t last) {
    for (auto span = spans_.lower_bound(first); span != spans_.end() && span->second <= last;
         span = spans_.erase(span)) {
      first = std::min(first, span->second);
      last = std::max(last, span->first);
    }
    spans_.emplace(last, first);
  }

  std::vector<Value*> inputs_of(const Match& match, std::span<Node* const> nodes) {
    const Graph& graph = nodes[0]->graph();
    value_stamps_.resize(graph.model().value_id_limit());
    std::vector<Value*> inputs;
    const auto is_new = [this](const Value* value) {
      return !is_member(value->producer()) && std::exchange(value_stamps_[value->id()], stamp_) != stamp_;
    };
    const auto goes_inside = [&](const Value& value) {
      return is_stored_constant(value) && (value.constant.byte_size() <= kLargestCopiedConstant ||
                                           (!value.is_protected && std::ranges::all_of(value.uses(), [&](Use use) {
                                             return stays_inside(use, graph);
                                           })));
    };
    std::ranges::copy_if(match.leaves, std::back_inserter(inputs), is_new);
    for (Node* node : nodes) {
      for_each_read(*node, [&](Use use) {
        Value* value = use.node->operand(use.operand);
        if (is_new(value) && !goes_inside(*value)) inputs.push_back(value);
      });
    }
    return inputs;
  }

  std::vector<Attribute> attributes_of(const Rule& rule, std::span<Node* const> nodes) const {
    std::vector<Attribute> attributes = options_.attributes;
    const auto add = [&attributes](std::string_view name, std::string value) {
      if (std::ranges::count(attributes, name, &Attribute::name) == 0)
        attributes.push_back({std::string(name), std::move(value)});
    };
    if (!rule.name.empty()) add(kCompositeAttribute, rule.name);
    std::string operators;
    for (const Node* node : nodes) operators.append(node->op().name) += '_';
    add(kPatternAttribute, std::move(operators));
    return attributes;
  }

  std::span<const Rule* const> rules_;
  const CompositeOptions& options_;
  std::vector<const Op*> operators_;
  DecisionTree tree_;
  Folder folder_;
  Builder builder_{folder_, nullptr};
  Evaluator evaluator_{builder_};
  Matcher matcher_{builder_, evaluator_};
  Coverage coverage_{rules_, matcher_};

  /// Of the current graph.
  std::vector<Composite> claims_;

  /// The ranks that claims with several roots cover, from last to first, with overlapping ranges joined.
  std::map<uint32_t, uint32_t> spans_;

  /// By id: the claim of a node, and the last match that had a node or read a value.
  std::vector<uint32_t> owners_;
  std::vector<uint64_t> stamps_;
  std::vector<uint64_t> value_stamps_;
  uint64_t stamp_ = 0;
};

}  // namespace

Composites claim_composites(Model& model, std::span<const Rule* const> rules, const CompositeOptions& options) {
  prepare_for_matching(model);
  Claims claims(model, rules, options);
  Composites result;
  const auto visit = [&](const Graph& graph) {
    claims.claim_in(graph);
    claims.hand_over(graph, result);
  };
  for_each_host_graph(model, visit, [&claims](const Node& node) { return claims.has(node); });
  return result;
}

void outline_claims(Model& model, std::span<Composite> composites) {
  std::vector<Fragment> fragments;
  for (Composite& composite : composites) fragments.push_back(std::move(composite.fragment));
  const std::vector<Node*> calls = outline(model, fragments);
  for (size_t i = 0; i < calls.size(); ++i) {
    composites[i].call = calls[i];
    composites[i].fragment = std::move(fragments[i]);
  }
}

Composites outline_composites(Model& model, std::span<const Rule* const> rules, const CompositeOptions& options) {
  Composites result = claim_composites(model, rules, options);
  outline_claims(model, result.found);
  return result;
}

}  // namespace regraft
