#include "engine/editor.h"

#include <algorithm>

#include "ir/dialect.h"
#include "ir/inference.h"
#include "ir/model.h"

namespace regraft {
namespace {

bool is_unused(const Value* value) { return value == nullptr || (value->uses().empty() && !value->is_protected); }

bool is_dead(const Node& node) {
  if (!node.is_attached() || node.results().empty() || !std::ranges::all_of(node.results(), is_unused)) return false;
  bool has_effect = node.op().effect == Effect::kStateful || node.has_control_users();
  for (const Graph* body : node.bodies()) {
    body->for_each_node([&has_effect](const Node& inner) { has_effect |= inner.op().effect == Effect::kStateful; });
  }
  return !has_effect;
}

void take_identity(Value& heir, const Value& old) {
  heir.name = old.name;
  heir.declared = old.declared;
  heir.declaration_source = old.declaration_source;
}

void append_operands(const Node& node, std::vector<Value*>& values) {
  values.insert(values.end(), node.operands().begin(), node.operands().end());
  for (const Graph* body : node.bodies()) {
    for (const Node& inner : *body) append_operands(inner, values);
    append_operands(body->sink(), values);
  }
}

}  // namespace

bool is_detached(const Value& value) {
  return value.producer() != nullptr ? !value.producer()->is_attached() : value.is_erased();
}

bool Editor::needs_identity(const Value& old, const Value& with) {
  const bool is_shared_constant = with.producer() == nullptr && !with.uses().empty();
  return old.is_output() && (&with.graph() != &old.graph() || with.is_input() || with.is_output() ||
                             with.is_protected || is_shared_constant);
}

void Editor::replace(std::span<const Replacement> replacements, std::span<Node* const> nodes, Node* position) {
  for (const auto [old, with] : replacements) {
    if (old != with && !old->uses().empty()) redirect(*old, *with);
  }
  for (Node* node : nodes) insert(*position, *node);
  for (const auto [old, with] : replacements) {
    if (old != with && !old->uses().empty()) {
      take_identity(*old, Value(old->graph(), 0));
      worklist_.uses_changed(*old);
    }
    pending_.push_back(old);
    pending_.push_back(with);
  }
  release_pending();
}

void Editor::redirect(Value& old, Value& with) {
  if (is_detached(with) && with.name.empty()) take_identity(with, old);
  if (is_detached(with) && with.producer() != nullptr) {
    // The old type goes first, so that the sizes that only it has names for stay related to those downstream.
    Type type = old.type;
    refine(type, with.type);
    with.type = std::move(type);
  }
  worklist_.touch_users(old,
                        with.type != old.type || with.elements != old.elements || (with.constant && !old.constant));
  worklist_.uses_changed(with);
  account_for(&with);
  if (old.is_output()) rename_output(old, with);
  old.replace_uses_with(with);
}

void Editor::rename_output(Value& old, Value& with) {
  Graph& graph = old.graph();
  Value* heir = &with;
  if (needs_identity(old, with)) {
    Node& identity = graph.make_node(find_dialect(graph.model().dialect)->identity(), std::span(&heir, 1));
    identity.is_new = true;
    infer(identity);
    insert(graph.sink(), identity);
    heir = identity.result();
  }
  take_identity(*heir, old);
  const std::vector<Use> uses(old.uses().begin(), old.uses().end());
  for (const Use use : uses) {
    if (use.node == &graph.sink()) use.node->set_operand(use.operand, heir);
  }
}

void Editor::account_for(const Value* value) {
  if (value != nullptr && value->producer() == nullptr && value->is_erased()) folder_.record_added(value->constant);
}

void Editor::insert(Node& position, Node& node) {
  for (const Value* operand : node.operands()) {
    account_for(operand);
    if (operand != nullptr) worklist_.uses_changed(*operand);
  }
  position.graph().insert_before(position, node);
  worklist_[node].is_inferred = true;
  worklist_.touch(node);
}

bool Editor::erase_if_dead(Node& node) {
  if (!is_dead(node)) return false;
  erase(node);
  release_pending();
  return true;
}

void Editor::release(Value& value) {
  pending_.push_back(&value);
  release_pending();
}

void Editor::erase(Node& node) {
  append_operands(node, pending_);
  if (node.op().has(Op::kLiteral) && node.result()->constant) folder_.record_removed(node.result()->constant);
  worklist_.take(node);
  node.graph().erase(node);
}

void Editor::release_pending() {
  while (!pending_.empty()) {
    Value* value = pending_.back();
    pending_.pop_back();
    if (value == nullptr || value->is_erased()) continue;
    worklist_.uses_changed(*value);
    if (!is_unused(value)) continue;
    if (Node* producer = value->producer()) {
      if (is_dead(*producer)) erase(*producer);
    } else if (value->constant && !value->is_input()) {
      folder_.record_removed(value->constant);
      value->graph().erase_constant(*value);
    }
  }
}

void Editor::inline_body(Node& node, Graph& body) {
  std::vector<Replacement> replacements;
  std::vector<Value*> outputs(body.outputs().begin(), body.outputs().end());
  for (Value* result : node.results()) {
    if (result != nullptr) replacements.push_back({result, outputs[result->result_index()]});
  }
  for (const Node& inner : body) worklist_.touch(inner);
  node.graph().splice_before(*node.next(), body);
  pending_.insert(pending_.end(), outputs.begin(), outputs.end());
  replace(replacements);
}

}  // namespace regraft
