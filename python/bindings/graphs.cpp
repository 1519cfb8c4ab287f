// Reading operators, values, nodes and graphs.
#include <algorithm>

#include "bindings.h"
#include "ir/composite.h"
#include "ir/dialect.h"
#include "lang/comparison.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::python {
namespace {

const Op* find_op(const std::string& domain, const std::string& name) {
  const Dialect* dialect = find_dialect(domain);
  return dialect != nullptr ? dialect->find_op(name) : &resolve_op(domain, name);
}

/// As a rule compares them: with the default, axes modulo the rank, and a number rounded to the stored dtype.
bool attribute_equals(Node& node, const std::string& name, nb::handle wanted) {
  const Term term = to_term(wanted, node.graph());
  try {
    return equal(Term::attribute_of(node, name), term) == Answer::kYes;
  } catch (const Error&) {
    return false;  // They are of different kinds.
  }
}

/// `otherwise` answers for an attribute that no dialect describes.
bool takes_tensor(const Op& op, const std::string& attribute, bool otherwise) {
  const AttributeSpec* spec = op.find_attribute(attribute);
  return spec != nullptr ? spec->kind == AttributeKind::kTensor : otherwise;
}

bool is_literal(const Node& node) {
  return node.op().has(Op::kLiteral) && node.result() != nullptr && node.result()->constant;
}

nb::object find_value(const Graph& graph, nb::handle key) {
  const std::string name = to_bytes(key);
  const auto among = [&name](std::span<Value* const> values) {
    const auto found = std::ranges::find_if(values, [&](Value* each) { return each != nullptr && each->name == name; });
    return found != values.end() ? *found : nullptr;
  };
  Value* found = among(graph.inputs());
  for (auto node = graph.begin(); found == nullptr && node != graph.end(); ++node) found = among((*node).results());
  return borrowed(found != nullptr ? found : among(graph.constants()));
}

nb::object find_node(const Graph& graph, nb::handle key) {
  const std::string name = to_bytes(key);
  for (Node& node : graph) {
    if (label(node) == name) return borrowed(&node);
  }
  return nb::none();
}

void bind_op(nb::module_& module) {
  nb::class_<Op>(module, "Op")
      .def("name", [](const Op& op) { return from_text(op.name); })
      .def("domain", [](const Op& op) { return from_text(op.domain); })
      .def("is_elementwise", [](const Op& op) { return op.has(Op::kElementwise); })
      .def("takes_tensor", takes_tensor)
      .def("max_operands", [](const Op& op) { return op.max_operands; })
      .def("min_results", [](const Op& op) { return op.min_results; })
      .def("attribute_names", [](const Op& op) {
        return list_of(op.attributes, [](const AttributeSpec& spec) { return from_text(spec.name); });
      });
  module.def("find_op",
             [](nb::handle domain, nb::handle name) { return borrowed(find_op(to_bytes(domain), to_bytes(name))); });
  module.def("op_names", [](const std::string& name) {
    const Dialect* dialect = find_dialect(name);
    return dialect != nullptr ? list_of(dialect->op_names(), from_text) : nb::list();
  });
}

void bind_value(nb::module_& module) {
  nb::class_<Value>(module, "Value")
      .def("id", &Value::id)
      .def("name", [](Value& value) { return from_text(value.name); })
      .def("graph", [](Value& value) { return borrowed(&value.graph()); })
      .def("producer", [](Value& value) { return borrowed(value.producer()); })
      .def("index", &Value::result_index)
      .def("is_input", &Value::is_input)
      .def("is_output", &Value::is_output)
      .def("is_erased", &Value::is_erased)
      .def("is_constant", [](Value& value) { return static_cast<bool>(value.constant); })
      .def("is_protected", [](Value& value) { return value.is_protected; })
      .def("users", [](Value& value) { return list_of(value.uses(), [](Use use) { return borrowed(use.node); }); })
      .def("type_text", [](Value& value) { return from_text(to_string(value.type)); })
      .def("dtype",
           [](Value& value) {
             return from_text(to_string(value.type.is_tensor() ? value.type.dtype : DType::kUnknown));
           })
      .def("shape",
           [](Value& value) -> nb::object {
             if (!value.type.is_tensor() || !value.type.shape) return nb::none();
             return list_of(*value.type.shape, from_dim);
           })
      .def("quantization",
           [](Value& value) -> nb::object {
             const Quantization* found = value.type.quantization.get();
             if (found == nullptr) return nb::none();
             return nb::make_tuple(list_of(found->scales, [](float scale) { return nb::float_(scale); }),
                                   list_of(found->zero_points, [](int64_t zero) { return nb::int_(zero); }),
                                   found->axis);
           })
      .def("tensor", [](Value& value) {
        const Tensor& tensor = value.constant ? value.constant : value.default_value;
        return tensor ? nb::cast(Tensor(tensor)) : nb::none();
      });
}

void bind_node(nb::module_& module) {
  nb::class_<Node>(module, "Node")
      .def("id", &Node::id)
      .def("name", [](Node& node) { return from_text(node.name); })
      .def("label", [](Node& node) { return from_text(label(node)); })
      .def("describe", [](Node& node) { return describe(node); })
      .def("op", [](Node& node) { return borrowed(&node.op()); })
      .def("callee", [](Node& node) { return borrowed(node.callee); })
      .def("graph", [](Node& node) { return borrowed(&node.graph()); })
      .def("is_attached", &Node::is_attached)
      .def("is_literal", is_literal)
      .def("is_sink", [](Node& node) { return &node == &node.graph().sink(); })
      .def("operands", [](Node& node) { return borrowed_list(node.operands().first(node.operand_count())); })
      .def("results", [](Node& node) { return borrowed_list(node.results()); })
      .def("attribute_names",
           [](Node& node) {
             return list_of(node.attributes, [](const Attribute& each) { return from_text(each.name); });
           })
      .def("attribute",
           [](Node& node, nb::handle key) {
             const std::string name = to_bytes(key);
             const std::optional<AttributeValue> value = node.attribute(name);
             return value ? from_attribute(name, *value) : nb::none();
           })
      .def("attribute_equals", attribute_equals);
}

void bind_graph(nb::module_& module) {
  nb::class_<Graph>(module, "Graph")
      .def("owner", [](Graph& graph) { return borrowed(graph.owner()); })
      .def("inputs", [](Graph& graph) { return borrowed_list(graph.inputs()); })
      .def("outputs", [](Graph& graph) { return borrowed_list(graph.outputs()); })
      .def("constants", [](Graph& graph) { return borrowed_list(graph.constants()); })
      .def("sink", [](Graph& graph) { return borrowed(&graph.sink()); })
      .def("outermost", [](Graph& graph) { return borrowed(&graph.outermost()); })
      .def("find_value", find_value)
      .def("find_node", find_node)
      .def("nodes", [](Graph& graph) {
        nb::list nodes;
        for (Node& node : graph) nodes.append(borrowed(&node));
        return nodes;
      });
  nb::class_<Function>(module, "Function")
      .def("op", [](Function& function) { return borrowed(function.op); })
      .def("is_partition", [](Function& function) { return is_composite(&function) || is_region(&function); })
      .def("body", [](Function& function) { return borrowed(function.body); });
}

}  // namespace

void bind_graphs(nb::module_& module) {
  bind_op(module);
  bind_value(module);
  bind_node(module);
  bind_graph(module);
}

}  // namespace regraft::python
