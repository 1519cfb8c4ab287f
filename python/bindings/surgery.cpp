// Edits by hand. None can make a cycle or let a graph read what it cannot see; `find_problems` reports the rest.
#include <algorithm>
#include <utility>

#include "bindings.h"
#include "engine/editor.h"
#include "ir/dialect.h"
#include "ir/inference.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::python {
namespace {

void require_visible(const Graph& graph, const Value* value) {
  if (value == nullptr) return;
  for (const Graph* scope = &graph; scope != &value->graph(); scope = &scope->owner()->graph()) {
    if (scope->owner() == nullptr) fail("'{}' exists only inside its own body or function", printable(value->name));
  }
}

/// The nodes that must run before `value` is there. Those in their bodies are left out.
class Ancestry {
 public:
  explicit Ancestry(const Value& value) : graph_(value.graph()), holds_(graph_.model().node_id_limit()) {
    std::vector<Node*> pending;
    if (value.producer() != nullptr) pending.push_back(value.producer());
    while (!pending.empty()) {
      const Node& node = *pending.back();
      pending.pop_back();
      if (holds_[node.id()]) continue;
      holds_[node.id()] = true;
      node.add_dependencies(pending);
    }
  }

  /// `user` must be able to see the value.
  bool includes(const Node* user) const {
    while (&user->graph() != &graph_) user = user->graph().owner();
    return holds_[user->id()];
  }

 private:
  const Graph& graph_;
  std::vector<bool> holds_;
};

Value* to_operand(Graph& graph, const Op& op, std::span<Value* const> siblings, size_t index, const Term& term) {
  if (term.is_none() || term.value() != nullptr) return term.value();
  const DType plain = term.is_integral() ? DType::kI64 : DType::kF32;
  const DType dtype =
      op.dialect != nullptr ? op.dialect->literal_dtype(op, index, siblings, term.is_integral()) : plain;
  Tensor tensor = term.to_tensor(dtype);
  if (!tensor) fail("{} is no constant of type {}; pass a NumPy array", to_string(term), to_string(dtype));
  return &graph.make_constant(std::move(tensor));
}

std::vector<Value*> to_operands(Graph& graph, const Op& op, const nb::list& given) {
  const Term list = to_term(given, graph);
  const Term::List& terms = *list.get<Term::List>();
  std::vector<Value*> operands(terms.size());
  std::ranges::transform(terms, operands.begin(), &Term::value);
  for (size_t i = 0; i < terms.size(); ++i) {
    operands[i] = to_operand(graph, op, operands, i, terms[i]);
    require_visible(graph, operands[i]);
  }
  while (!operands.empty() && operands.back() == nullptr) operands.pop_back();
  return operands;
}

nb::list add_node(Graph& graph, const Op& op, const Function* function, const nb::list& operands,
                  const nb::dict& attributes, size_t results) {
  Node& node = graph.make_node(op, to_operands(graph, op, operands), results);
  node.attributes = to_attributes(op, attributes, graph);
  node.is_new = true;
  node.callee = function;
  if (function != nullptr && &graph.outermost() != &graph.model().graph())
    fail("a call within a function could make that function recursive");
  if (const auto refusal = op.dialect != nullptr ? op.dialect->admit(node) : std::nullopt) fail("{}", *refusal);
  if (const auto problem = infer(node)) fail("the new {} cannot run: {}", printable(op.name), *problem);
  graph.append(node);
  return borrowed_list(node.results());
}

void set_operands(Node& node, const nb::list& given) {
  const std::vector<Value*> operands = to_operands(node.graph(), node.op(), given);
  for (const Value* operand : operands) {
    if (operand != nullptr && std::ranges::count(node.operands(), operand) == 0 && Ancestry(*operand).includes(&node))
      fail("{} cannot read '{}': that would make a cycle", describe(node), printable(operand->name));
  }
  node.set_operands(operands);
}

/// The value that the graph returns in place of `old`, under its name.
Value& heir_of_output(Value& old, Value& with) {
  Value* heir = &with;
  if (Editor::needs_identity(old, with)) {
    Graph& graph = old.graph();
    Node& identity = graph.make_node(find_dialect(graph.model().dialect)->identity(), std::span(&heir, 1));
    identity.is_new = true;
    infer(identity);
    graph.append(identity);
    heir = identity.result();
  }
  if (old.is_input()) return *heir;
  heir->name = std::exchange(old.name, {});
  heir->declared = std::exchange(old.declared, nullptr);
  heir->declaration_source = std::exchange(old.declaration_source, {});
  return *heir;
}

void replace_uses(Value& old, Value& with) {
  if (&old == &with) return;
  std::vector<Use> uses(old.uses().begin(), old.uses().end());
  for (const Use use : uses) require_visible(use.node->graph(), &with);
  const Ancestry ancestry(with);
  std::erase_if(uses, [&ancestry](Use use) { return ancestry.includes(use.node); });
  Value& heir = old.is_output() ? heir_of_output(old, with) : with;
  for (const Use use : uses) use.node->set_operand(use.operand, use.node == &old.graph().sink() ? &heir : &with);
}

void require_scales_fit(const Value& value, const Type& type) {
  const Quantization* own = type.quantization.get();
  if (own == nullptr || own->scales.size() == 1) return;
  if (own->axis >= 0 && own->axis < type.rank() && (*type.shape)[own->axis].is(std::ssize(own->scales))) return;
  fail("'{}' cannot have {} scales along its axis {}", printable(value.name), own->scales.size(), own->axis);
}

void set_quantization(Value& value, const std::string& dtype, nb::handle scales, nb::handle zero_points, int64_t axis) {
  auto quantization = std::make_shared<Quantization>(Quantization{.axis = axis});
  for (const nb::handle scale : scales) quantization->scales.push_back(nb::cast<float>(scale));
  for (const nb::handle zero : zero_points) quantization->zero_points.push_back(nb::cast<int64_t>(zero));
  Type type = value.type;
  refine(type, Type::tensor(to_dtype(dtype)));
  if (type.dtype != to_dtype(dtype))
    fail("'{}' is {}, and not {}", printable(value.name), to_string(type.dtype), dtype);
  type.quantization = std::move(quantization);
  require_scales_fit(value, type);
  value.type = type;
  if (value.declared) value.declared = std::make_shared<const Type>(forget_newer(type, 0));
}

void set_tensor(Value& value, const Tensor& tensor) {
  Node* producer = value.producer();
  if (value.default_value) {
    if (equal(value.type, tensor.type()) == Answer::kNo)
      fail("the input '{}' has the type {}", printable(value.name), printable(to_string(value.type)));
    value.default_value = tensor;
  } else if (value.constant && (producer == nullptr || producer->op().has(Op::kLiteral))) {
    Facts facts = Facts::of(tensor);
    if (facts.type.dtype == value.type.dtype) facts.type.quantization = value.type.quantization;
    require_scales_fit(value, facts.type);
    static_cast<Facts&>(value) = std::move(facts);
    if (producer != nullptr) producer->attributes = {{"value", tensor}};
  } else {
    fail("'{}' is no constant; replace its uses instead", printable(value.name));
  }
  value.data_source = {};
}

nb::object add_input(Graph& graph, nb::handle name, const std::string& dtype, nb::handle sizes) {
  Type type = Type::tensor(to_dtype(dtype), Shape());
  for (const nb::handle size : sizes) {
    const bool is_named = nb::isinstance<nb::str>(size);
    type.shape->push_back(size.is_none() ? Dim() : is_named ? Dim::symbol(to_bytes(size)) : nb::cast<int64_t>(size));
  }
  Value& input = graph.add_input(graph.model().keep(to_bytes(name)), type);
  input.declared = std::make_shared<const Type>(type);
  infer_inputs(graph);
  return borrowed(&input);
}

/// Infers the node again, and tells whether its users may be affected.
bool infer_again(Node& node) {
  const Graph& main = node.graph().model().graph();
  if (&node == &node.graph().sink()) return &node.graph() != &main;
  // The types within a function follow from each call.
  if (&node.graph().outermost() != &main) return true;
  std::vector<Facts> before;
  for (const Value* result : node.results()) before.push_back(result != nullptr ? Facts(*result) : Facts());
  infer(node);
  return std::ranges::any_of(node.results(), [&before](const Value* result) {
    if (result == nullptr) return false;
    const Facts& old = before[result->result_index()];
    return old.type != result->type || old.elements != result->elements || old.constant || result->constant;
  });
}

/// What the node's version would say to it if it were new.
std::optional<std::string> refusal_of(const Node& node) {
  if (node.op().dialect == nullptr || node.view == Node::View::kOldMeaning) return std::nullopt;
  Node& copy = node.graph().make_node(node.op(), node.operands(), node.results().size());
  copy.attributes = node.attributes;
  copy.is_new = true;
  return node.op().dialect->admit(copy);
}

/// Why nodes of a prepared model cannot run, by their ids.
nb::dict find_problems(Model& model) {
  nb::dict problems;
  for (const Graph* graph : model.outermost_graphs()) {
    graph->for_each_node([&problems](Node& node) {
      std::optional<std::string> problem = node.view == Node::View::kOpaque ? infer(node) : std::nullopt;
      if (!problem) problem = refusal_of(node);
      if (problem)
        problems[nb::int_(node.id())] = from_text(fmt::format("{} cannot run: {}", describe(node), *problem));
    });
  }
  return problems;
}

/// Whether the declaration is wrong, or names a size of the inputs where the value now has another.
bool is_stale(const Type& declared, const Value& value) {
  const Answer same = equal(declared, value.type);
  if (same != Answer::kUnknown || !declared.shape || !value.type.shape) return same == Answer::kNo;
  for (size_t axis = 0; axis < declared.shape->size(); ++axis) {
    const Dim was = (*declared.shape)[axis];
    const Dim is = (*value.type.shape)[axis];
    const auto has_it = [was](const Value* input) {
      return input->type.shape && std::ranges::count(*input->type.shape, was) > 0;
    };
    if (was != is && !is.is_unknown() && !is.newer_than(0) &&
        std::ranges::any_of(value.graph().model().graph().inputs(), has_it))
      return true;
  }
  return false;
}

void drop_stale_declarations_in(const Graph& graph) {
  for (Value* output : graph.outputs()) {
    if (output->is_input() || !output->declared || !is_stale(*output->declared, *output)) continue;
    output->declared = nullptr;
    output->declaration_source = {};
  }
  for (const Node& node : graph) {
    for (const Graph* body : node.bodies()) drop_stale_declarations_in(*body);
  }
}

/// Has a prepared model saved with the types that its values have now.
void drop_stale_declarations(Model& model) {
  model.write_inferred_types = true;
  drop_stale_declarations_in(model.graph());
}

}  // namespace

void bind_surgery(nb::module_& module) {
  module.def("add_node", add_node, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def("add_input", add_input);
  module.def("add_constant", [](Graph& graph, const Tensor& tensor) { return borrowed(&graph.make_constant(tensor)); });
  module.def("remove_input", [](Value& input) { input.graph().remove_input(input); });
  module.def("erase_node", [](Node& node) { node.graph().erase(node); });
  module.def("set_operands", set_operands);
  module.def("set_outputs", [](Graph& graph, const nb::list& outputs) { set_operands(graph.sink(), outputs); });
  module.def("set_attributes", [](Node& node, const nb::dict& attributes) {
    for (Attribute& each : to_attributes(node.op(), attributes, node.graph()))
      node.set_attribute(each.name, std::move(each.value));
  });
  module.def("remove_attribute", [](Node& node, nb::handle name) { node.remove_attribute(to_bytes(name)); });
  module.def("set_quantization", set_quantization);
  module.def("set_tensor", set_tensor);
  module.def("set_protected", [](Value& value, bool is_protected) { value.is_protected = is_protected; });
  module.def("rename_value",
             [](Value& value, nb::handle name) { value.name = value.graph().model().keep(to_bytes(name)); });
  module.def("rename_node", [](Node& node, nb::handle name) { node.name = node.graph().model().keep(to_bytes(name)); });
  module.def("replace_uses", replace_uses);
  module.def("infer_again", infer_again);
  module.def("find_problems", find_problems);
  module.def("drop_stale_declarations", drop_stale_declarations);
}

}  // namespace regraft::python
