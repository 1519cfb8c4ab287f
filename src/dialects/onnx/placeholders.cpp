#include "dialects/onnx/placeholders.h"

#include "ir/evaluation.h"

namespace regraft::onnx {
namespace {

const Op& stored_value_op() {
  static const Op kOp{
      .domain = "regraft",
      .name = "Initializer",
      .effect = Effect::kUnknown,
      .traits = Op::kLiteral,
      .infer = [](Inference& call) { call.set_type(0, call.tensor_attribute("value").type()); },
      .evaluate = [](Evaluation& call) { call.set(0, call.tensor_attribute("value").loaded()); },
  };
  return kOp;
}

const Op& citation_op() {
  static const Op kOp{
      .domain = "regraft",
      .name = "Citation",
      .effect = Effect::kStateful,
      .traits = Op::kLiteral,
      .min_results = 0,
      .infer = [](Inference& /*call*/) {},
      .evaluate = [](Evaluation& /*call*/) {},
  };
  return kOp;
}

}  // namespace

Value& add_stored_value(Graph& graph, const Tensor& tensor) {
  Node& node = graph.make_node(stored_value_op(), {});
  node.set_attribute("value", tensor ? AttributeValue(tensor) : OpaqueAttribute{});
  if (tensor) node.view = Node::View::kCurrent;
  graph.append(node);
  return *node.result();
}

bool is_stored_value(const Node& node) { return &node.op() == &stored_value_op(); }

void add_citation(Graph& graph, std::span<Value* const> values) {
  Node& node = graph.make_node(citation_op(), values, 0);
  std::vector<std::string> names;
  for (Value* value : values) {
    names.emplace_back(value->name);
    value->is_protected = true;
  }
  node.set_attribute("names", std::move(names));
  node.view = Node::View::kCurrent;
  graph.append(node);
}

bool is_citation(const Node& node) { return &node.op() == &citation_op(); }

const std::vector<std::string>& cited_names(const Node& citation) {
  return std::get<std::vector<std::string>>(*citation.find_attribute("names"));
}

}  // namespace regraft::onnx
