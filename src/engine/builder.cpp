#include "engine/builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "ir/composite.h"
#include "ir/dialect.h"
#include "ir/inference.h"
#include "ir/model.h"
#include "support/text.h"

namespace regraft {
namespace {

DType literal_dtype(const Op& op, size_t index, std::span<Value* const> operands, bool integral) {
  if (op.dialect != nullptr) return op.dialect->literal_dtype(op, index, operands, integral);
  const auto sibling = std::ranges::find_if(operands, [](const Value* operand) { return operand != nullptr; });
  if (sibling != operands.end() && (integral || is_float((*sibling)->type.dtype))) return (*sibling)->type.dtype;
  return integral ? DType::kI64 : DType::kF32;
}

void quantize_as(Value& value, const Type& type) {
  if (!type.quantization) return;
  refine(value.type, Type::tensor(type.dtype));
  value.type.quantization = type.quantization;
}

/// Whether its results may be more than a few numbers, and are no mere view of an operand that has no other use.
bool is_costly_to_fold(const Node& node) {
  if (node.op().has(Op::kReshapes) && node.operand(0) != nullptr && node.operand(0)->uses().size() <= 1) return false;
  return std::ranges::any_of(node.results(), [](const Value* result) {
    return result != nullptr && (!result->type.shape ||
                                 less_equal(element_count(*result->type.shape), Facts::kMostElements) != Answer::kYes);
  });
}

const Function* function_for(const Model& model, const Op& op) {
  for (const Function& function : model.functions) {
    if (function.op == &op && function.overload.empty()) return &function;
  }
  return nullptr;
}

}  // namespace

std::vector<Node*> distinct_nodes(std::span<const MatchedNode> matched) {
  std::vector<Node*> nodes(matched.size());
  std::ranges::transform(matched, nodes.begin(), &MatchedNode::node);
  std::ranges::sort(nodes, [](const Node* a, const Node* b) { return a != b && a->precedes(*b); });
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

void Builder::begin(const Rule& rule, Node& root, const std::vector<MatchedNode>& matched) {
  rule_ = &rule;
  root_ = &root;
  matched_ = &matched;
  forget_effects();
}

void Builder::forget_effects() {
  marks_.clear();
  copies_.clear();
  failure_.clear();
}

void Builder::fail_with(std::string reason) {
  if (failure_.empty()) failure_ = std::move(reason);
}

Value* Builder::to_value(const Term& term, DType dtype) {
  if (term.is_unknown()) return nullptr;
  if (Value* value = term.value()) {
    for (const Graph* scope = &graph(); scope != nullptr;
         scope = scope->owner() != nullptr ? &scope->owner()->graph() : nullptr) {
      if (scope == &value->graph()) return value;
    }
    if (value->constant) return &graph().make_constant(value->constant, value->type.quantization);
    fail_with(fmt::format("'{}' exists only inside its body or function", printable(value->name)));
    return nullptr;
  }
  if (Tensor tensor = term.to_tensor(dtype)) return &graph().make_constant(std::move(tensor));
  fail_with(fmt::format("{} is no constant of type {}", to_string(term), to_string(dtype)));
  return nullptr;
}

std::vector<Value*> Builder::build(const Op& op, std::span<const Term> operands, Term::Attributes attributes,
                                   size_t result_count, const Function* callee) {
  while (!operands.empty() && operands.back().is_none()) operands = operands.first(operands.size() - 1);
  std::vector<Value*> values(operands.size());
  std::ranges::transform(operands, values.begin(), &Term::value);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].is_none()) continue;
    const bool is_literal = values[i] == nullptr;
    values[i] =
        to_value(operands[i], is_literal ? literal_dtype(op, i, values, operands[i].is_integral()) : DType::kUnknown);
    if (values[i] == nullptr) return {};
  }
  Node& node = graph().make_node(op, values, result_count);
  node.attributes = std::move(attributes);
  if (op.dialect == nullptr) node.callee = callee != nullptr ? callee : function_for(graph().model(), op);
  if (callee == nullptr && is_composite(node.callee) &&
      std::ranges::count(graph().model().functions, &op, &Function::op) > 1) {
    fail_with(fmt::format("{} stands for several different composites", printable(op.qualified_name())));
    return {};
  }
  if (node.callee != nullptr && &graph().outermost() != &graph().model().graph()) {
    fail_with("a call within a function could make that function recursive");
    return {};
  }
  if (const auto refusal = op.dialect != nullptr ? op.dialect->admit(node) : std::nullopt) {
    fail_with(*refusal);
    return {};
  }
  return finish(node,
                rule_->has(Rule::kReordersRounding) ? Folder::Care::kOverflowAndUnderflow : Folder::Care::kOverflow);
}

std::vector<Value*> Builder::finish(Node& node, Folder::Care care) {
  node.is_new = true;
  const auto refuse = [&](std::string_view reason) {
    fail_with(fmt::format("the new {} {}", printable(node.op().name), reason));
    return std::vector<Value*>();
  };
  if (!node.bodies().empty()) return refuse("would share its body with the old one");
  if (const auto problem = infer(node); problem && !rule_->has(Rule::kAbstract))
    return refuse("cannot run: " + *problem);
  const bool stays = rule_->has(Rule::kUnfolded) && care != Folder::Care::kJustEvaluate && is_costly_to_fold(node);
  Folder::Result folded = stays ? Folder::Result() : folder_.fold_detached(node, care);
  if (folded.outcome == Folder::Outcome::kOutOfRange) return refuse("would overflow or lose its precision");
  const bool stays_unchecked =
      folded.outcome == Folder::Outcome::kTooLarge || folded.outcome == Folder::Outcome::kNotEvaluated;
  if (stays_unchecked && care == Folder::Care::kOverflowAndUnderflow)
    return refuse("is too large to fold, or cannot be evaluated");
  std::vector<Value*> results(node.results().begin(), node.results().end());
  for (size_t i = 0; i < folded.tensors.size(); ++i) {
    if (results[i] != nullptr)
      results[i] = &graph().make_constant(std::move(folded.tensors[i]), results[i]->type.quantization);
  }
  if (folded.tensors.size() == 1 && results[0] != nullptr) results[0] = shared_fold(node, *results[0]);
  return results;
}

Value* Builder::shared_fold(const Node& node, Value& folded) {
  const Value* weight = node.operand(0);
  if (folded.constant.deferred_depth() == 0 || weight == nullptr || weight->type.quantization) return &folded;
  const auto same_operand = [](const Value* a, const Value* b) {
    const bool are_stored = a != nullptr && b != nullptr && a->constant && b->constant &&
                            a->constant.deferred_depth() + b->constant.deferred_depth() == 0;
    return a == b || (are_stored && a->type == b->type && identical(a->constant, b->constant));
  };
  const auto same_attribute = [](const Attribute& a, const Attribute& b) {
    return a.name == b.name && identical(a.value, b.value);
  };
  auto& [last, result] = last_folds_[weight];
  if (last == nullptr || result->uses().empty() || result->is_output() || &result->graph() != &graph() ||
      result->type != folded.type || &last->op() != &node.op() ||
      !std::ranges::equal(last->operands(), node.operands(), same_operand) ||
      !std::ranges::equal(last->attributes, node.attributes, same_attribute)) {
    last = &node;
    result = &folded;
  }
  return result;
}

bool Builder::is_copy(const Node& node) const { return std::ranges::count(copies_, &node) > 0; }

void Builder::watch_uses(const Value& value) {
  if (worklist_ != nullptr) worklist_->watch_uses(value, *root_);
}

void Builder::mark(Node& node, std::string_view label) {
  if (std::ranges::count(node.marks, label) == 0) marks_.push_back({&node, graph().model().keep(std::string(label))});
}

Term Builder::substitute(Value& fragment, Value& from, const Term& to) {
  std::map<const Value*, Value*> copies{{&from, to_value(to, from.type.dtype)}};
  if (copies[&from] == nullptr) return Term::Unknown{};
  if (to.value() == nullptr) quantize_as(*copies[&from], from.type);
  for (const Node* node : distinct_nodes(*matched_)) {
    if (copies.contains(&fragment)) break;
    std::vector<Value*> operands(node->operands().begin(), node->operands().end());
    for (Value*& operand : operands) operand = copies.contains(operand) ? copies[operand] : operand;
    if (std::ranges::equal(operands, node->operands())) continue;
    Node& copy = graph().make_node(node->op(), operands, node->results().size());
    copy.attributes = node->attributes;
    copy.callee = node->callee;
    copy.name = node->name;
    copy.source = node->source;
    for (const Value* result : node->results()) {
      if (result != nullptr) quantize_as(*copy.result(result->result_index()), result->type);
    }
    copies_.push_back(&copy);
    const std::vector<Value*> results = finish(copy, Folder::Care::kJustEvaluate);
    if (results.empty()) return Term::Unknown{};
    for (const Value* result : node->results()) {
      if (result != nullptr) copies[result] = results[result->result_index()];
    }
  }
  return copies.contains(&fragment) ? copies[&fragment] : &fragment;
}

}  // namespace regraft
