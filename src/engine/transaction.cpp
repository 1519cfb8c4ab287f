#include "engine/transaction.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/observer.h"
#include "ir/dialect.h"
#include "ir/model.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr const char* kTooLate = "the replacement reads a value that is made only after the root's body has run";

/// Whether `term` has a value for each result of `root`, and is not the elements of one constant.
bool lists_results(const Term& term, const Node& root) {
  const auto* list = term.get<Term::List>();
  if (list == nullptr) return false;
  const bool has_one_for_each = list->size() > 1 && list->size() == root.results().size();
  return std::ranges::any_of(*list, [&](const Term& item) {
    return item.value() != nullptr && (has_one_for_each || !item.value()->constant);
  });
}

void import_opset(Graph& graph, const Op& op) {
  if (graph.opset(op.domain)) return;
  Graph& main = graph.model().graph();
  const int64_t version = main.opset(op.domain).value_or(op.dialect != nullptr ? op.dialect->default_version() : 1);
  graph.outermost().opsets.push_back({op.domain, version});
  if (!main.opset(op.domain)) main.opsets.push_back({op.domain, version});
}

/// Whether a graph around the reader makes `value` only after it has run the reader's body.
bool comes_too_late(const Value& value, const Node& reader) {
  const Node* producer = value.producer();
  for (const Node* owner = reader.graph().owner(); owner != nullptr && producer != nullptr;
       owner = owner->graph().owner()) {
    if (&owner->graph() == &value.graph()) return producer == owner || owner->precedes(*producer);
  }
  return false;
}

bool has_value(const Node& node, std::string_view name, const AttributeValue& value) {
  const auto own = node.attribute(name);
  return own && identical(*own, value);
}

bool is_default(const Node& node, const Attribute& attribute) {
  const auto fallback =
      node.op().dialect != nullptr ? node.op().dialect->default_attribute(node, attribute.name) : std::nullopt;
  return fallback && identical(*fallback, attribute.value);
}

}  // namespace

Transaction::Transaction(const Match& match, std::span<const Term> results, Builder& builder, const Folder& folder)
    : match_(match), builder_(builder), folder_(folder) {
  if ((refusal_ = pair_results(results))) return;
  old_nodes_ = distinct_nodes(match.nodes);
  collect_new_nodes();
  if ((refusal_ = check_change())) return;
  if (!match.rule->has(Rule::kAbstract)) {
    if ((refusal_ = check_outside_uses()) || (refusal_ = check_attributes()) || (refusal_ = check_types()) ||
        (refusal_ = check_growth()))
      return;
  }
  refusal_ = find_position();
}

Transaction::Check Transaction::pair_results(std::span<const Term> results) {
  std::span<Value* const> olds = match_.roots;
  const Location& location = match_.rule->results.empty() ? match_.rule->location : match_.rule->results[0].location;
  if (olds.size() == 1 && (results.size() > 1 || lists_results(results[0], *olds[0]->producer()))) {
    olds = olds[0]->producer()->results();
    if (results.size() == 1) results = *results[0].get<Term::List>();
  }
  if (olds.size() != results.size())
    return Refusal{fmt::format("the node has {} outputs, and the replacement {}", olds.size(), results.size())};
  for (size_t i = 0; i < olds.size(); ++i) {
    if (olds[i] == nullptr) continue;
    Value* with = nullptr;
    try {
      if (!results[i].is_none()) with = builder_.to_value(results[i], olds[i]->type.dtype);
    } catch (const Error& error) {
      location.source->fail_at(location.span, error.what());
    }
    if (with == nullptr)
      return Refusal{builder_.failure().empty() ? fmt::format("'{}' is not known", location.text())
                                                : builder_.failure()};
    replacements_.push_back({olds[i], with});
  }
  return std::nullopt;
}

void Transaction::collect_new_nodes() {
  going_.assign(old_nodes_.begin(), old_nodes_.end());
  std::ranges::sort(going_);
  std::vector<Value*> pending;
  std::set<const void*> seen;
  for (const Editor::Replacement& replacement : replacements_) pending.push_back(replacement.with);
  while (!pending.empty()) {
    Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr) continue;
    Node* producer = value->producer();
    if (producer == nullptr) {
      if (is_detached(*value) && seen.insert(value).second) new_constants_.push_back(value);
      continue;
    }
    if (is_detached(*value)) {
      if (!seen.insert(producer).second) continue;
      new_nodes_.push_back(producer);
    } else {
      if (!goes(producer)) continue;
      going_.erase(std::ranges::lower_bound(going_, producer));
    }
    pending.insert(pending.end(), producer->operands().begin(), producer->operands().end());
  }
  std::ranges::sort(new_nodes_, {}, &Node::id);
}

bool Transaction::goes(const Node* node) const { return std::ranges::binary_search(going_, node); }

bool Transaction::is_replaced(const Value* value) const {
  return std::ranges::any_of(replacements_,
                             [value](Editor::Replacement each) { return each.old == value && each.with != value; });
}

Transaction::Check Transaction::check_change() const {
  bool changes = !builder_.marks().empty();
  for (const auto [old, with] : replacements_) {
    if (old == with || old->uses().empty()) continue;
    if (old->is_protected) return Refusal{fmt::format("'{}' is protected", printable(old->name))};
    if (is_replaced(with)) {
      return Refusal{fmt::format("'{}' is replaced too, so it cannot stand for '{}'; put it in an Identity",
                                 printable(with->name), printable(old->name)),
                     true};
    }
    const Node& root = *old->producer();
    const bool names_an_output = root.op().dialect != nullptr && &root.op() == &root.op().dialect->identity() &&
                                 root.operand(0) == with && Editor::needs_identity(*old, *with);
    if (names_an_output) return Refusal{fmt::format("the node gives the output '{}' its name", printable(old->name))};
    changes = true;
  }
  for (const Node* node : going_) {
    if (node->has_control_edges()) return Refusal{describe(*node) + " has control edges"};
  }
  return changes ? Check() : Refusal{"the replacement changes nothing"};
}

Transaction::Check Transaction::check_types() {
  for (const auto [old, with] : replacements_) {
    if (old == with) continue;
    const Node* maker = is_detached(*with) ? with->producer() : nullptr;
    const bool is_custom = maker != nullptr && maker->op().dialect == nullptr;
    const Answer same = equal(old->type, with->type);
    if (same == Answer::kYes || (same == Answer::kUnknown && (is_custom || match_.rule->has(Rule::kKeepsType))))
      continue;
    const std::string types = printable(fmt::format("{} for {}", to_string(with->type), to_string(old->type)));
    if (same == Answer::kNo) return Refusal{"the replacement would put " + types};
    return Refusal{
        fmt::format("the types are not known to be equal ({}); if they always are, tag the rule [keeps_type]", types)};
  }
  return std::nullopt;
}

Transaction::Check Transaction::check_outside_uses() const {
  for (const Node* node : old_nodes_) {
    if (!goes(node) || new_nodes_.empty() ||
        (match_.rule->has(Rule::kRecomputes) && node->op().effect == Effect::kPure))
      continue;
    for (const Value* result : node->results()) {
      if (result == nullptr || is_replaced(result)) continue;
      if (!result->is_protected && std::ranges::all_of(result->uses(), [this](Use use) { return goes(use.node); }))
        continue;
      builder_.watch_uses(*result);
      return Refusal{fmt::format("'{}' is used outside the match; to compute it twice, tag the rule [recomputes]",
                                 printable(result->name))};
    }
  }
  return std::nullopt;
}

Transaction::Check Transaction::check_attributes() const {
  for (const auto [old, call] : match_.nodes) {
    if (!goes(old) || (call != nullptr && call->has_rest)) continue;
    for (const Attribute& attribute : old->attributes) {
      if (call != nullptr && std::ranges::count(call->attributes, attribute.name, &Pattern::AttributePattern::name) > 0)
        continue;
      for (const Node* rebuilt : new_nodes_) {
        if (&rebuilt->op() != &old->op() || builder_.is_copy(*rebuilt) ||
            rebuilt->find_attribute(attribute.name) != nullptr ||
            has_value(*rebuilt, attribute.name, attribute.value) || is_default(*old, attribute)) {
          continue;
        }
        return Refusal{fmt::format("the replacement would lose the attribute '{0}' of {1}; pass it on with **attrs, or "
                                   "drop it with {0} = _",
                                   printable(attribute.name), describe(*old)),
                       true};
      }
    }
  }
  return std::nullopt;
}

Transaction::Check Transaction::check_growth() const {
  uint64_t added = 0;
  for (const Value* constant : new_constants_) added += constant->constant.byte_size();
  if (folder_.can_grow(added, 0)) return std::nullopt;
  std::set<const Value*> operands;
  for (const Node* node : going_) operands.insert(node->operands().begin(), node->operands().end());
  for (const Node* node : new_nodes_) {
    for (const Value* operand : node->operands()) operands.erase(operand);
  }
  uint64_t freed = 0;
  for (const Value* operand : operands) {
    if (operand == nullptr || !operand->constant) continue;
    if (std::ranges::all_of(operand->uses(), [this](Use use) { return goes(use.node); })) {
      freed += operand->constant.byte_size();
    } else {
      builder_.watch_uses(*operand);
    }
  }
  if (folder_.can_grow(added, freed)) return std::nullopt;
  return Refusal{
      fmt::format("its constants would add {} to the model, which is past the limit", readable_size(added - freed))};
}

Transaction::Check Transaction::find_position() {
  Node* first = replacements_[0].old->producer();
  for (const Editor::Replacement& replacement : replacements_) {
    if (replacement.old->producer() != first && replacement.old->producer()->precedes(*first))
      first = replacement.old->producer();
  }
  position_ = first->next();

  // What the replacement reads must move up to the first root, so none of it may wait for a replaced value.
  std::vector<Node*> pending;
  const auto can_read = [&](const Value* value) { return value == nullptr || !comes_too_late(*value, *first); };
  for (const Node* node : new_nodes_) {
    if (!std::ranges::all_of(node->operands(), can_read)) return Refusal{kTooLate};
    node->add_dependencies(pending);
  }
  for (const auto [old, with] : replacements_) {
    if (!can_read(with)) return Refusal{kTooLate};
    if (old != with) pending.push_back(with->producer());
  }
  std::set<const Node*> seen;
  while (!pending.empty()) {
    Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || !node->is_attached() || &node->graph() != &first->graph()) continue;
    if (node == first || !first->precedes(*node) || !seen.insert(node).second) continue;
    const auto known = static_cast<ptrdiff_t>(pending.size());
    node->add_dependencies(pending);
    const auto is_root = [this](const Node* other) {
      return std::ranges::any_of(other->results(), [this](const Value* result) { return is_replaced(result); });
    };
    if (std::any_of(pending.begin() + known, pending.end(), is_root))
      return Refusal{"the replacement would make a cycle through " + describe(*node)};
    hoisted_.push_back(node);
  }
  std::ranges::sort(hoisted_, [](const Node* a, const Node* b) { return a != b && a->precedes(*b); });
  while (std::ranges::count(hoisted_, position_) > 0) position_ = position_->next();
  return std::nullopt;
}

void Transaction::name_new_nodes() {
  const Node& root = *match_.roots[0]->producer();
  const Node* heir = goes(&root) ? replacements_[0].with->producer() : nullptr;
  for (Node* node : new_nodes_) {
    import_opset(root.graph(), node->op());
    if (builder_.is_copy(*node) && node != heir) continue;
    node->source = root.source;
    if (node == heir || root.name.empty()) {
      node->name = root.name;
    } else {
      node->name = root.graph().model().keep(fmt::format("{}/{}", root.name, node->op().name));
    }
  }
}

void Transaction::commit(Editor& editor, Worklist& worklist) {
  Node& root = *match_.roots[0]->producer();
  const uint32_t generation = ++worklist[root].generation;
  name_new_nodes();
  announce({match_.rule->name, match_.rule, old_nodes_, {}, replacements_});
  for (const Node* node : new_nodes_) worklist[*node].generation = generation;
  for (Node* node : hoisted_) root.graph().move_before(*position_, *node);
  for (const auto [node, label] : builder_.marks()) {
    node->marks.push_back(label);
    worklist.touch(*node);
  }
  editor.replace(replacements_, new_nodes_, position_);
}

}  // namespace regraft
