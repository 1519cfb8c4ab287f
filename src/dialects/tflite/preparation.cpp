#include "dialects/tflite/preparation.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <utility>

#include "dialects/tflite/file_state.h"
#include "dialects/tflite/operators.h"
#include "dialects/tflite/tflite.h"
#include "ir/inference.h"
#include "ir/names.h"
#include "ir/succession.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tfl {
namespace {

Value& insert(Node& position, std::string_view op, std::vector<Value*> operands) {
  Node& node = position.graph().make_node(op_named(op), operands);
  node.is_new = true;
  position.graph().insert_before(position, node);
  infer(node);
  return *node.result();
}

Value& sizes_of(Node& position, Value& value) {
  const Shape shape = value.type.shape.value_or(Shape());
  Extents sizes;
  for (const Dim dim : shape) sizes.push_back(dim.is_static() ? dim.value() : -1);
  const bool is_solvable = std::ranges::count(sizes, -1) + std::min<int64_t>(std::ranges::count(sizes, 0), 1) <= 1;
  return value.type.shape && is_solvable ? add_sizes(position.graph(), sizes) : insert(position, "SHAPE", {&value});
}

void spell_identity(Node& identity) {
  Value& old = *identity.result();
  Value& heir = insert(identity, "RESHAPE", {identity.operand(0), &sizes_of(identity, *identity.operand(0))});
  static_cast<Facts&>(heir) = old;
  succeed(old, heir);
  identity.graph().erase(identity);
}

void add_zero_bias(Node& convolution, size_t channel_axis) {
  const Type& data = convolution.operand(0)->type;
  const Type& weights = convolution.operand(1)->type;
  if (weights.rank() != 4 || !(*weights.shape)[channel_axis].is_static() || data.dtype == DType::kUnknown) {
    fail("{} needs a bias, and the number of its channels is not known", describe(convolution));
  }
  std::shared_ptr<Quantization> quantization;
  if (data.quantization && weights.quantization) {
    quantization = std::make_shared<Quantization>(Quantization{weights.quantization->scales});
    for (float& scale : quantization->scales) scale *= data.quantization->scales[0];
    quantization->zero_points.resize(quantization->scales.size());
  }
  const auto* stated = std::get_if<std::string>(convolution.find_attribute("quantized_bias_type"));
  const DType dtype = stated != nullptr && *stated == "INT32"
                          ? DType::kI32
                          : dialect().literal_dtype(convolution.op(), 2, convolution.operands().first(1), true);
  Tensor zeros = Tensor::splat(Tensor::scalar(dtype, 0), {(*weights.shape)[channel_axis].value()});
  convolution.set_operand(2, &convolution.graph().make_constant(std::move(zeros), std::move(quantization)));
}

void respell(Node& node) {
  if (node.view != Node::View::kCurrent) return;
  if (&node.op() == &dialect().identity()) {
    spell_identity(node);
  } else if (node.operand(2) == nullptr && (node.is_new || node.source.empty())) {
    if (is_op(node, "CONV_2D")) add_zero_bias(node, 0);
    if (is_op(node, "DEPTHWISE_CONV_2D")) add_zero_bias(node, 3);
  }
}

/// Types every graph after those that call it, since a function need not say what it takes.
class Typing {
 public:
  explicit Typing(const Model& model) {
    for (Graph* graph : model.outermost_graphs()) visit(*graph);
    std::ranges::reverse(order_);
  }

  void run() {
    for (Graph* graph : order_) {
      const std::vector<Type>& passed = passed_[graph];
      for (size_t i = 0; i < graph->inputs().size(); ++i) {
        Value& input = *graph->inputs()[i];
        if (!input.type.shape && input.declared) refine(input.type, *input.declared);
        if (!input.type.shape && i < passed.size()) refine(input.type, passed[i]);
      }
      graph->sort();
      infer_inputs(*graph);
      for (Node& node : *graph) type(node);
    }
  }

 private:
  void visit(Graph& graph) {
    if (!passed_.try_emplace(&graph).second) return;
    for (const Node& node : graph) {
      if (node.callee != nullptr) visit(*node.callee->body);
    }
    order_.push_back(&graph);
  }

  void type(Node& node) {
    if (!node.bodies().empty()) fail("{} has a body, which TFLite cannot hold", describe(node));
    infer_further(node);
    if (node.callee == nullptr) return;
    std::vector<Type>& passed = passed_[node.callee->body];
    for (size_t i = 0; i < node.operands().size(); ++i) {
      const Type type = node.operand(i) != nullptr ? node.operand(i)->type : Type();
      i < passed.size() ? passed[i] = either(passed[i], type) : passed.emplace_back(type);
    }
  }

  std::vector<Graph*> order_;
  std::unordered_map<const Graph*, std::vector<Type>> passed_;
};

/// A file's own tensors keep their names, also where those are empty or alike.
void name_new_values(Model& model) {
  const FileState& state = state_of(model);
  std::vector<std::pair<Value*, std::string_view>> kept;
  const auto keep = [&](std::span<Value* const> values) {
    for (Value* value : values) {
      const Table record = state.record(value != nullptr ? value->declaration_source : "", "Tensor");
      if (record && record.bytes("name") == value->name) kept.emplace_back(value, value->name);
    }
  };
  for (const Graph* graph : model.outermost_graphs()) {
    keep(graph->inputs());
    keep(graph->constants());
    for (const Node& node : *graph) keep(node.results());
  }
  assign_names(model);
  for (const auto& [value, name] : kept) value->name = name;
}

std::vector<Graph*> subgraph_order(const Model& model) {
  std::vector<Graph*> graphs(model.functions.size() + 1);
  graphs[0] = &model.graph();
  for (const Function& function : model.functions) {
    if (function.op->domain != kSubgraphDomain) continue;
    const std::string& name = function.op->name;
    size_t index = 0;
    std::from_chars(name.data(), name.data() + name.size(), index);
    if (index >= graphs.size() || graphs[index] != nullptr) {
      fail("the function '{}' needs a number of its own from 1 to {} as its name",
           printable(function.op->qualified_name()), model.functions.size());
    }
    graphs[index] = function.body;
  }
  auto free = graphs.begin();
  for (const Function& function : model.functions) {
    if (function.op->domain != kSubgraphDomain) *(free = std::find(free, graphs.end(), nullptr)) = function.body;
  }
  return graphs;
}

}  // namespace

std::vector<Graph*> prepare_for_writing(Model& model) {
  Typing(model).run();
  for (const Graph* graph : model.outermost_graphs()) graph->for_each_node(&respell);
  name_new_values(model);
  return subgraph_order(model);
}

}  // namespace regraft::tfl
