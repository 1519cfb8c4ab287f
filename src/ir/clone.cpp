#include "ir/clone.h"

#include <unordered_map>

#include "support/error.h"

namespace regraft {
namespace {

/// Makes all values before it connects any, so the graph need not be sorted.
class Cloner {
 public:
  void copy(const Graph& source, Graph& target) {
    target.name = source.name;
    target.source = source.source;
    target.opsets = source.opsets;
    for (const Value* input : source.inputs()) copy(*input, target.add_input(input->name, {}));
    for (const Value* constant : source.constants()) copy(*constant, target.add_constant(constant->constant));
    for (const Node& node : source) copy(node, target);
    nodes_.emplace_back(&source.sink(), &target.sink());
  }

  void connect() {
    std::unordered_map<const Node*, Node*> controlling;
    for (const auto& [node, twin] : nodes_) {
      if (node->has_control_users()) controlling[node] = twin;
    }
    for (const auto& [node, twin] : nodes_) {
      std::vector<Value*> operands;
      for (Value* operand : node->operands()) operands.push_back(twin_of(operand, twin->graph().model()));
      twin->set_operands(operands);
      for (const Node* input : node->control_inputs()) {
        if (!controlling.contains(input)) fail("{} waits for a node of another graph", describe(*node));
        twin->add_control_input(*controlling[input]);
      }
    }
  }

 private:
  void copy(const Value& value, Value& twin) {
    static_cast<Facts&>(twin) = value;
    twin.name = value.name;
    twin.declared = value.declared;
    twin.declaration_source = value.declaration_source;
    twin.data_source = value.data_source;
    twin.default_value = value.default_value;
    twin.is_protected = value.is_protected;
    values_[&value] = &twin;
  }

  void copy(const Node& node, Graph& target) {
    Node& twin = clone_bare_node(node, target);
    twin.attributes = node.attributes;
    for (const Value* result : node.results()) {
      if (result != nullptr) {
        copy(*result, twin.add_result());
      } else {
        twin.add_omitted_result();
      }
    }
    target.append(twin);
    nodes_.emplace_back(&node, &twin);
    for (Attribute& attribute : twin.attributes) {
      if (Graph** body = std::get_if<Graph*>(&attribute.value)) {
        const Graph& original = **body;
        *body = &target.model().new_graph(&twin);
        copy(original, **body);
      }
    }
  }

  Value* twin_of(Value* value, const Model& model) const {
    if (const auto found = values_.find(value); found != values_.end()) return found->second;
    if (value != nullptr && &value->graph().model() != &model) fail("a body reads a value of a graph around it");
    return value;
  }

  std::unordered_map<const Value*, Value*> values_;
  std::vector<std::pair<const Node*, Node*>> nodes_;
};

}  // namespace

Node& clone_bare_node(const Node& node, Graph& target) {
  Node& twin = target.make_node(node.op(), {}, 0);
  twin.name = node.name;
  twin.source = node.source;
  twin.is_new = node.is_new;
  twin.view = node.view;
  twin.version = node.version;
  twin.callee = node.callee;
  twin.marks = node.marks;
  return twin;
}

void clone_graph(const Graph& source, Graph& target) {
  Cloner cloner;
  cloner.copy(source, target);
  cloner.connect();
}

std::unique_ptr<Model> clone_model(const Model& model) {
  auto twin = std::make_unique<Model>(model.dialect);
  twin->path = model.path;
  twin->format_state = model.format_state;
  twin->file_size = model.file_size;
  twin->write_inferred_types = model.write_inferred_types;
  clone_graph(model.graph(), twin->graph());
  std::unordered_map<const Function*, const Function*> functions;
  for (const Function& function : model.functions) {
    Function& copy = twin->functions.emplace_back(function);
    copy.body = &twin->new_graph(nullptr);
    clone_graph(*function.body, *copy.body);
    functions[&function] = &copy;
  }
  for (const Graph* graph : twin->outermost_graphs()) {
    graph->for_each_node([&functions](Node& node) {
      if (const auto found = functions.find(node.callee); found != functions.end()) node.callee = found->second;
    });
  }
  return twin;
}

}  // namespace regraft
