#include "dialects/onnx/preparation.h"

#include <algorithm>
#include <utility>

#include "dialects/onnx/composite_names.h"
#include "dialects/onnx/onnx.h"
#include "dialects/onnx/placeholders.h"
#include "dialects/onnx/versions.h"
#include "dialects/onnx/wire.h"
#include "ir/inference.h"
#include "ir/names.h"
#include "support/error.h"

namespace regraft::onnx {
namespace {

/// The first IR versions with these features.
constexpr int64_t kOpsetImports = 3;
constexpr int64_t kInitializersApartFromInputs = 4;
constexpr int64_t kFunctions = 8;
constexpr int64_t kFunctionDefaults = 9;
constexpr int64_t kOverloads = 10;

void move_identity(Value& from, Value& to) {
  to.name = std::exchange(from.name, {});
  to.declared = std::exchange(from.declared, nullptr);
  to.declaration_source = std::exchange(from.declaration_source, {});
  to.is_protected = std::exchange(from.is_protected, false);
}

class Preparation {
 public:
  Preparation(Model& model, const FileState& state)
      : model_(model),
        state_(state),
        ir_version_(!state.contents.empty() ? state.ir_version : kInitializersApartFromInputs) {}

  int64_t run() {
    type_outputs();
    for (Graph* graph : model_.outermost_graphs()) prepare(*graph);
    assign_names(model_);
    if (state_.contents.empty() || has_raised_opset())
      need(ir_version_of_opset(import_domain(model_.graph(), kDomain)));
    for (const Function& function : model_.functions) {
      if (!function.body->source.empty()) continue;
      share_imports_with_model(*function.body);
      const bool has_overload = !function.overload.empty() && !has_overload_in_name(&function);
      need(has_overload ? kOverloads : !function.defaults.empty() ? kFunctionDefaults : kFunctions);
    }
    return ir_version_;
  }

 private:
  void need(int64_t ir_version) { ir_version_ = std::max(ir_version_, ir_version); }
  bool is_function_body(const Graph& graph) const { return graph.owner() == nullptr && &graph != &model_.graph(); }

  bool has_raised_opset() const {
    return std::ranges::any_of(model_.graph().opsets, [](const Opset& opset) {
      return opset.domain == kDomain && !opset.source.empty() &&
             integer_field(opset.source, opset_proto::kVersion) != opset.version;
    });
  }

  void type_outputs() {
    const auto is_untyped = [](const Value* output) { return !output->declared && output->type == Type(); };
    if (std::ranges::none_of(model_.graph().outputs(), is_untyped)) return;
    model_.graph().sort();
    infer(model_.graph());
  }

  /// Returns the version that the graph imports.
  int64_t import_domain(Graph& graph, std::string_view domain) {
    if (const std::optional<int64_t> version = graph.opset(domain)) return *version;
    if (domain == kDomain && !state_.contents.empty() && state_.ir_version < kOpsetImports) return 1;
    Graph& outermost = graph.outermost();
    const Dialect* known = find_dialect(domain);
    int64_t version = known != nullptr ? known->default_version() : 1;
    if (&outermost != &model_.graph()) version = import_domain(model_.graph(), domain);
    outermost.opsets.push_back({domain, version});
    return version;
  }

  void share_imports_with_model(const Graph& function) {
    for (const Opset& opset : function.opsets) {
      if (!model_.graph().opset(opset.domain)) model_.graph().opsets.push_back({opset.domain, opset.version});
    }
  }

  Node& insert(Node& position, std::string_view op, std::span<Value* const> operands) {
    import_domain(position.graph(), kDomain);
    Node& node = position.graph().make_node(*dialect().find_op(op), operands);
    node.is_new = true;
    position.graph().insert_before(position, node);
    return node;
  }

  /// Makes `user` read its operand through an Identity, whose result is returned.
  Value& pass_through_identity(Node& user, size_t index) {
    Value* value = user.operand(index);
    Value& copy = *insert(user, "Identity", std::span(&value, 1)).result();
    static_cast<Facts&>(copy) = *value;
    user.set_operand(index, &copy);
    return copy;
  }

  bool constant_node_takes(Graph& graph, DType dtype) {
    const OperatorHistory& history = *versions_of(*dialect().find_op("Constant")).history;
    return history.at(std::max<int64_t>(import_domain(graph, kDomain), 1))->result(0)->allows(dtype);
  }

  /// The first Constant holds floats alone, and a function has no initializers.
  Value& cast_from_f64(Node& position, const Tensor& tensor) {
    Tensor wide = Tensor::allocate(DType::kF64, tensor.extents());
    for (int64_t i = 0; i < tensor.size(); ++i) {
      wide.set_number(i, tensor.number(i));
      if (is_integer(tensor.dtype()) && wide.integer(i) != tensor.integer(i)) {
        fail("a function at this opset cannot hold the constant {}", tensor.integer(i));
      }
    }
    Node& constant = insert(position, "Constant", {});
    constant.set_attribute("value", std::move(wide));
    Node& cast = insert(position, "Cast", constant.results());
    cast.set_attribute("to", static_cast<int64_t>(tensor.dtype()));
    return *cast.result();
  }

  void turn_into_node(Value& constant, Node& position) {
    Value* result = nullptr;
    if (constant_node_takes(constant.graph(), constant.constant.dtype())) {
      Node& node = insert(position, "Constant", {});
      node.set_attribute("value", constant.constant);
      result = node.result();
    } else {
      result = &cast_from_f64(position, constant.constant);
    }
    static_cast<Facts&>(*result) = constant;
    move_identity(constant, *result);
    constant.replace_uses_with(*result);
    constant.graph().erase_constant(constant);
  }

  void prepare_constants(Graph& graph) {
    Node& first = *graph.begin();
    // An old body would have to list its initializers as inputs, which its owner does not pass.
    const bool is_old_body = graph.owner() != nullptr && ir_version_ < kInitializersApartFromInputs;
    for (Value* constant : graph.constants()) {
      const bool is_needed = !constant->uses().empty() && !is_only_lifted(*constant);
      if (!is_needed) {
        if (is_old_body || is_function_body(graph)) constant->data_source = {};
      } else if (is_function_body(graph) ||
                 ((constant->is_output() || is_old_body) && constant_node_takes(graph, constant->constant.dtype()))) {
        turn_into_node(*constant, first);
      } else if (is_old_body) {
        need(kInitializersApartFromInputs);
      }
    }
    for (const Value* input : graph.inputs()) {
      if (input->default_value) need(kInitializersApartFromInputs);
    }
  }

  /// The model may return an input, or a value twice. A body or a function must compute each output itself.
  void prepare_outputs(Graph& graph) {
    const bool is_main = &graph == &model_.graph();
    std::vector<const Value*> outputs(graph.outputs().begin(), graph.outputs().end());
    std::ranges::sort(outputs);
    std::vector<bool> is_taken(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      Value& value = *graph.outputs()[i];
      const auto place = static_cast<size_t>(std::ranges::lower_bound(outputs, &value) - outputs.begin());
      const bool is_own = &value.graph() == &graph;
      if (is_own && value.producer() == nullptr && !value.is_input()) {
        Value& copy = pass_through_identity(graph.sink(), i);
        move_identity(value, copy);
        for (size_t later = i; is_main && value.is_output() && later < outputs.size(); ++later) {
          if (graph.outputs()[later] == &value) graph.sink().set_operand(later, &copy);
        }
      } else if (!is_main && (!is_own || is_taken[place] || (value.is_input() && is_function_body(graph)))) {
        pass_through_identity(graph.sink(), i).declared = is_own || value.type == Type() ? value.declared : nullptr;
      }
      if (!is_main) is_taken[place] = true;
    }
  }

  void restore_cited_names(Node& citation) {
    for (size_t i = 0; i < citation.operands().size(); ++i) {
      const std::string& name = cited_names(citation)[i];
      if (citation.operand(i)->name == name) continue;
      Value& copy = pass_through_identity(citation, i);
      copy.name = name;
      copy.is_protected = true;
    }
  }

  void prepare(Graph& graph) {
    for (Node& node : graph) {
      if (node.has_control_edges()) fail("{} has a control edge, which ONNX cannot express", describe(node));
      if (is_citation(node)) {
        restore_cited_names(node);
      } else if (is_stored_value(node)) {
        if (graph.owner() != nullptr) need(kInitializersApartFromInputs);
      } else if (node.is_new || node.source.empty()) {
        import_domain(graph, node.op().domain);
      }
      // A node that nobody inferred yet may hold an attribute or an operand in a form that its version lacks.
      if (node.source.empty() && node.version == 0 && node.op().dialect == &dialect()) {
        if (node.op().has(Op::kLiteral)) {
          infer(node);
        } else {
          dialect().present(node);
        }
      }
      for (Graph* body : node.bodies()) prepare(*body);
    }
    prepare_constants(graph);
    prepare_outputs(graph);
  }

  Model& model_;
  const FileState& state_;
  int64_t ir_version_;
};

}  // namespace

int64_t prepare_for_writing(Model& model, const FileState& state) { return Preparation(model, state).run(); }

}  // namespace regraft::onnx
