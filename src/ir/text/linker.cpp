#include "ir/text/linker.h"

#include <algorithm>
#include <map>

#include "ir/dialect.h"
#include "ir/inference.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::text {

void Linker::close_scope() {
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const Reference& reference : scope.value_references) {
    if (const auto found = scope.values.find(reference.name); found != scope.values.end()) {
      reference.node->set_operand(reference.operand, found->second);
    } else if (!scopes_.empty()) {
      scopes_.back().value_references.push_back(reference);
    } else {
      std::erase(value_names_, reference.name);
      source_.fail_at(reference.span, fmt::format("no value is named '{}' here", printable(reference.name)),
                      did_you_mean(reference.name, value_names_));
    }
  }
  for (const Reference& reference : scope.node_references) {
    const auto found = scope.nodes.find(reference.name);
    if (found == scope.nodes.end() && !scopes_.empty()) {
      scopes_.back().node_references.push_back(reference);
    } else if (found != scope.nodes.end() && found->second != nullptr) {
      reference.node->add_control_input(*found->second);
    } else {
      source_.fail_at(reference.span, fmt::format("exactly one node must be named '{}'", printable(reference.name)),
                      "'as NAME' after a call names its node");
    }
  }
}

void Linker::define(std::string_view name, Span span, Value& value) {
  if (!scopes_.back().values.emplace(name, &value).second) {
    source_.fail_at(span, fmt::format("'{}' is already defined", printable(name)));
  }
  value.name = name;
  value_names_.push_back(name);
}

void Linker::define_node(std::string_view name, Node& node) {
  node.name = name;
  if (const auto [entry, added] = scopes_.back().nodes.emplace(name, &node); !added) entry->second = nullptr;
}

void Linker::use(std::string_view name, Span span, Node& node, size_t operand) {
  scopes_.back().value_references.push_back({name, span, &node, operand});
}

void Linker::use_node(std::string_view name, Span span, Node& node) {
  scopes_.back().node_references.push_back({name, span, &node});
}

void Linker::use_literal(Literal literal, Node& node, size_t operand) {
  literals_[&node].push_back({std::move(literal), operand});
}

void Linker::add_call(Node& node, Span span, std::string_view overload, bool quoted) {
  calls_.push_back({&node, span, overload, quoted});
}

void Linker::add_function(Function function, Span span) {
  model_.functions.push_back(std::move(function));
  function_spans_.push_back(span);
}

void Linker::resolve_calls() {
  std::map<std::pair<const Op*, std::string_view>, const Function*> functions;
  for (const Function& function : model_.functions) {
    if (!functions.emplace(std::pair(function.op, function.overload), &function).second) {
      source_.fail_at(function_spans_[functions.size()], "this function is already defined");
    }
  }
  for (const CallSite& call : calls_) {
    const Op& op = call.node->op();
    const Dialect* dialect = find_dialect(op.domain);
    if (const auto found = functions.find({&op, call.overload}); found != functions.end()) {
      call.node->callee = found->second;
    } else if (!call.overload.empty()) {
      source_.fail_at(call.span, fmt::format("this function has no overload '{}'", printable(call.overload)));
    } else if (dialect != nullptr && op.dialect == nullptr && !call.quoted) {
      const std::string guess = did_you_mean(op.name, dialect->op_names());
      source_.fail_at(call.span, fmt::format("{} has no operator '{}'", op.domain, printable(op.name)),
                      guess.empty() ? "quote the name to use it all the same" : guess);
    }
  }
}

void Linker::refuse_recursion() const {
  std::unordered_map<const Graph*, size_t> open_calls;
  std::unordered_map<const Graph*, std::vector<const Graph*>> callers;
  for (const CallSite& call : calls_) {
    if (call.node->callee == nullptr) continue;
    const Graph* caller = &call.node->graph().outermost();
    ++open_calls[caller];
    callers[call.node->callee->body].push_back(caller);
  }
  std::vector<const Graph*> settled;
  for (const Function& function : model_.functions) {
    if (open_calls[function.body] == 0) settled.push_back(function.body);
  }
  for (size_t i = 0; i < settled.size(); ++i) {
    for (const Graph* caller : callers[settled[i]]) {
      if (--open_calls[caller] == 0) settled.push_back(caller);
    }
  }
  for (size_t i = 0; i < model_.functions.size(); ++i) {
    if (open_calls[model_.functions[i].body] > 0) {
      source_.fail_at(function_spans_[i], "calls from this function lead to a function that calls itself");
    }
  }
}

void Linker::add_literals(Node& node) {
  const auto found = literals_.find(&node);
  if (found == literals_.end()) return;
  const std::vector<Value*> siblings(node.operands().begin(), node.operands().end());
  // The dialect looks at all siblings, so it is asked once for a long run of like operands.
  constexpr size_t kWithinVariadicTail = 32;
  std::map<std::pair<size_t, DType>, DType> answers;
  for (const auto& [literal, index] : found->second) {
    DType dtype = literal.natural_dtype();
    if (node.op().dialect != nullptr && (dtype == DType::kI64 || dtype == DType::kF32)) {
      const auto [entry, added] = answers.try_emplace({std::min(index, kWithinVariadicTail), dtype});
      if (added) entry->second = node.op().dialect->literal_dtype(node.op(), index, siblings, dtype == DType::kI64);
      dtype = entry->second;
    }
    if (dtype == DType::kUnknown) {
      source_.fail_at(literal.span, "nothing tells the dtype of this literal", "give it a type, as in f32[] 1");
    }
    node.set_operand(index, &node.graph().add_constant(terms_.tensor_of(literal, dtype)));
  }
}

/// A body is first inferred from its declarations, since its owner's inference needs its literals.
void Linker::infer_with_literals(Graph& graph) {
  for (Node& node : graph) {
    for (Graph* body : node.bodies()) infer_with_literals(*body);
    add_literals(node);
    infer(node);
  }
}

void Linker::finish() {
  resolve_calls();
  refuse_recursion();
  const std::vector<Graph*> graphs = model_.outermost_graphs();
  try {
    for (Graph* graph : graphs) graph->sort();
  } catch (const Error& error) {
    fail("{}: {}", printable(source_.name()), error.what());
  }
  for (const Function& function : model_.functions) infer_with_literals(*function.body);
  infer_with_literals(model_.graph());
  // What a function declares of its inputs proves nothing.
  for (const Function& function : model_.functions) {
    for (Value* input : function.body->inputs()) input->type = {};
  }
  for (Graph* graph : graphs) infer(*graph);
}

}  // namespace regraft::text
