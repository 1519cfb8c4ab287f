#include "dialects/onnx/graph_reader.h"

#include <algorithm>
#include <utility>

#include "dialects/onnx/composite_names.h"
#include "dialects/onnx/placeholders.h"
#include "ir/dialect.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx {
namespace {

/// A ValueInfoProto.
struct Declaration {
  std::string_view name;
  std::string_view type;

  explicit Declaration(std::string_view record) {
    for (Fields field(record); field.next();) {
      if (field.key == value_info_proto::kName) name = field.bytes;
      if (field.key == value_info_proto::kType) type = field.bytes;
    }
  }
};

}  // namespace

/// The values that a graph defines. They hide those of the graphs around it.
struct GraphReader::Scope {
  Graph& graph;
  const Scope* outer;
  TextMap<Value*> values;
  int depth = outer != nullptr ? outer->depth + 1 : 0;

  void define(std::string_view name, Value& value) {
    if (name.empty()) fail("an input or initializer has no name");
    if (!values.insert(name, &value).second) fail("the value '{}' is defined twice", printable(name));
    value.name = name;
  }

  Value* find_here(std::string_view name) const {
    Value* const* found = values.find(name);
    return found != nullptr ? *found : nullptr;
  }

  Value* find(std::string_view name) const {
    Value* found = find_here(name);
    return found != nullptr || outer == nullptr ? found : outer->find(name);
  }

  Value& add_output(std::string_view name) {
    Value* value = find(name);
    if (value == nullptr) fail("the output '{}' is not defined", printable(name));
    graph.add_output(*value);
    return *value;
  }
};

/// A GraphProto's records by kind, since a file may hold them in any order.
struct GraphReader::Parts {
  std::vector<std::string_view> nodes, initializers, sparse_initializers, inputs, outputs, declarations, annotations;
};

void GraphReader::survey(Message message, std::string_view record, int depth) {
  // A graph, a node and an attribute make one level.
  if (depth > 3 * Graph::kDeepestNesting) fail("graphs are nested more than {} deep", Graph::kDeepestNesting);
  if (message == Message::kTensor) {
    read_tensor(TensorRecord(record));
    return;
  }
  for (Fields field(record); field.next();) {
    if (const std::optional<Message> inner = nested_message(message, field.key)) {
      survey(*inner, field.bytes, depth + 1);
    } else if (message == Message::kNode && field.key == node_proto::kInput) {
      surveyed_names_.push_back(field.bytes);
    } else if (message == Message::kGraph && field.key == graph_proto::kOutput) {
      surveyed_names_.push_back(Declaration(field.bytes).name);
    }
  }
}

void GraphReader::read_training_info(std::string_view record) {
  survey(Message::kTraining, record);
  for (Fields field(record); field.next();) {
    if (field.key != training_proto::kInitializationBinding && field.key != training_proto::kUpdateBinding) continue;
    const std::string_view updated = bytes_field(field.bytes, entry_proto::kKey);
    trained_.insert(updated);
    surveyed_names_.push_back(updated);
    surveyed_names_.push_back(bytes_field(field.bytes, entry_proto::kValue));
  }
  cited_by_training_.insert(cited_by_training_.end(), surveyed_names_.begin(), surveyed_names_.end());
  surveyed_names_.clear();
}

Tensor GraphReader::read_tensor(const TensorRecord& record) {
  try {
    if (record.is_external) {
      state_.open_data_file(record.location);
      record.external_range(state_);
    }
    return record.tensor(state_);
  } catch (const Error& error) {
    fail("tensor '{}': {}", printable(record.name), error.what());
  }
}

void GraphReader::declare(Value& value, std::string_view record, std::string_view type_record) {
  if (!value.declaration_source.empty()) return;
  value.declaration_source = record;
  if (type_record.empty()) return;
  const auto [type, is_new] = types_.insert(type_record);
  if (is_new) *type = std::make_shared<const Type>(read_type(type_record));
  value.declared = *type;
}

AttributeValue GraphReader::attribute_value(AttributeRecord& attribute, std::string_view record) {
  if (attribute.tensor) {
    if (Tensor tensor = read_tensor(TensorRecord(*attribute.tensor))) return tensor;
  } else if (kind_of(attribute.value) == AttributeKind::kOpaque) {
    survey(Message::kAttribute, record);
  }
  return std::move(attribute.value);
}

Attribute GraphReader::read_default_attribute(std::string_view record) {
  AttributeRecord attribute(record);
  return {std::string(attribute.name), attribute_value(attribute, record), record};
}

Node& GraphReader::read_node(std::string_view record, Scope& scope, std::vector<std::string_view>& operand_names,
                             std::vector<PendingBody>& bodies) {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;
  result_names_.clear();
  attribute_records_.clear();
  for (Fields field(record); field.next();) {
    switch (field.key) {
      case node_proto::kInput: operand_names.push_back(field.bytes); break;
      case node_proto::kOutput: result_names_.push_back(field.bytes); break;
      case node_proto::kName: name = field.bytes; break;
      case node_proto::kOpType: op_type = field.bytes; break;
      case node_proto::kDomain: domain = field.bytes; break;
      case node_proto::kAttribute: attribute_records_.push_back(field.bytes); break;
      default: break;
    }
  }
  if (op_type.empty()) fail("the node '{}' names no operator", printable(name));
  if (const auto composite = domain.empty() ? std::nullopt : split_composite_name(op_type)) {
    const auto marks_composite = [](std::string_view attribute) {
      return bytes_field(attribute, attribute_proto::kName) == kPatternAttribute;
    };
    if (std::ranges::any_of(attribute_records_, marks_composite)) op_type = composite->name;
  }
  Node& node = scope.graph.make_node(resolve_op(domain_in_ir(domain), op_type), {}, 0);
  node.name = name;
  node.source = record;
  for (const std::string_view result : result_names_) {
    if (result.empty()) {
      node.add_omitted_result();
    } else {
      scope.define(result, node.add_result());
    }
  }
  node.attributes.reserve(attribute_records_.size());
  try {
    for (const std::string_view source : attribute_records_) {
      AttributeRecord attribute(source);
      if (attribute.graphs.empty()) {
        node.attributes.push_back({std::string(attribute.name), attribute_value(attribute, source), source});
      }
      // A list of graphs becomes several attributes with one name and one record.
      for (const std::string_view body : attribute.graphs) {
        bodies.push_back({&node, node.attributes.size(), body});
        node.attributes.push_back({std::string(attribute.name), OpaqueAttribute{}, source});
      }
    }
  } catch (const Error& error) {
    fail("{}: {}", describe(node), error.what());
  }
  return node;
}

void GraphReader::read_nodes(const std::vector<std::string_view>& records, Scope& scope) {
  std::vector<std::pair<Node*, size_t>> nodes;
  std::vector<std::string_view> operand_names;
  std::vector<PendingBody> bodies;
  nodes.reserve(records.size());
  operand_names.reserve(2 * records.size());
  for (const std::string_view record : records) {
    Node& node = read_node(record, scope, operand_names, bodies);
    nodes.emplace_back(&node, operand_names.size());
  }

  std::vector<Value*> operands;
  size_t next_name = 0;
  auto body = bodies.begin();
  for (const auto& [node, names_end] : nodes) {
    operands.clear();
    for (; next_name < names_end; ++next_name) {
      const std::string_view name = operand_names[next_name];
      Value* operand = operands.emplace_back(name.empty() ? nullptr : scope.find(name));
      if (name.empty()) continue;
      if (operand == nullptr) fail("{} reads '{}', which is not defined", describe(*node), printable(name));
      saw_unsorted_node_ |= operand->producer() != nullptr && !operand->producer()->is_attached();
    }
    node->set_operands(operands);
    for (; body != bodies.end() && body->node == node; ++body) {
      Graph& graph = model_.new_graph(node);
      node->attributes[body->attribute].value = &graph;
      read_graph(body->record, graph, &scope);
    }
    scope.graph.append(*node);
  }
}

void GraphReader::read_initializers(const Parts& parts, Scope& scope) {
  Graph& graph = scope.graph;
  const bool is_main = &graph == &model_.graph();
  const auto add = [&](std::string_view record, std::string_view name, const Tensor& tensor, bool is_sparse) {
    Value* value = scope.find_here(name);
    if (value != nullptr && value->is_input() && value->data_source.empty() && !is_sparse) {
      value->default_value = tensor;
    } else if (value == nullptr || !value->is_input() || !value->data_source.empty()) {
      const bool is_constant = tensor && !is_sparse && !(is_main && trained_.find(name) != nullptr);
      value = is_constant ? &graph.add_constant(tensor) : &add_stored_value(graph, tensor);
      scope.define(name, *value);
    }
    value->data_source = record;
  };
  for (const std::string_view record : parts.initializers) {
    const TensorRecord tensor(record);
    add(record, tensor.name, read_tensor(tensor), false);
  }
  for (const std::string_view record : parts.sparse_initializers) {
    survey(Message::kSparseTensor, record);
    state_.sparse_records.insert(record.data());
    add(record, TensorRecord(bytes_field(record, sparse_proto::kValues)).name, dense_view(record, state_), true);
  }
}

void GraphReader::read_inner_declarations(const std::vector<std::string_view>& records, const Scope& scope) {
  for (const std::string_view record : records) {
    const Declaration declaration(record);
    if (Value* value = scope.find_here(declaration.name)) declare(*value, record, declaration.type);
  }
}

void GraphReader::read_citations(const Parts& parts, Scope& scope) {
  std::vector<std::string_view> names;
  if (&scope.graph == &model_.graph()) names = cited_by_training_;
  for (const std::string_view annotation : parts.annotations) {
    for (Fields field(annotation); field.next();) {
      if (field.key == annotation_proto::kTensorName) names.push_back(field.bytes);
      if (field.key == annotation_proto::kParameter) names.push_back(bytes_field(field.bytes, entry_proto::kValue));
    }
  }
  if (names.empty()) return;
  TextMap<bool> seen;
  std::vector<Value*> values;
  for (const std::string_view name : names) {
    Value* value = scope.find_here(name);
    if (value != nullptr && seen.insert(name).second) values.push_back(value);
  }
  if (!values.empty()) add_citation(scope.graph, values);
}

void GraphReader::read_graph(std::string_view record, Graph& graph, const Scope* outer) {
  if (outer != nullptr && outer->depth >= Graph::kDeepestNesting) {
    fail("graphs are nested more than {} deep", Graph::kDeepestNesting);
  }
  graph.source = record;
  Parts parts;
  for (Fields field(record); field.next();) {
    switch (field.key) {
      case graph_proto::kNode: parts.nodes.push_back(field.bytes); break;
      case graph_proto::kName: graph.name = field.bytes; break;
      case graph_proto::kInitializer: parts.initializers.push_back(field.bytes); break;
      case graph_proto::kSparseInitializer: parts.sparse_initializers.push_back(field.bytes); break;
      case graph_proto::kInput: parts.inputs.push_back(field.bytes); break;
      case graph_proto::kOutput: parts.outputs.push_back(field.bytes); break;
      case graph_proto::kValueInfo: parts.declarations.push_back(field.bytes); break;
      case graph_proto::kAnnotation: parts.annotations.push_back(field.bytes); break;
      default: break;
    }
  }
  Scope scope{graph, outer,
              TextMap<Value*>(parts.nodes.size() * 9 / 8 + parts.initializers.size() + parts.inputs.size())};

  // Before IR version 4 every initializer had to be listed as an input, so that says nothing.
  const bool inputs_have_defaults = state_.ir_version >= 4;
  if (!inputs_have_defaults) read_initializers(parts, scope);
  for (const std::string_view source : parts.inputs) {
    const Declaration declaration(source);
    Value* value = scope.find_here(declaration.name);
    if (value == nullptr || value->is_input()) {
      value = &graph.add_input(declaration.name, {});
      scope.define(declaration.name, *value);
    }
    declare(*value, source, declaration.type);
    if (outer == nullptr && value->is_input() && value->declared) value->type = *value->declared;
  }
  if (inputs_have_defaults) read_initializers(parts, scope);

  read_nodes(parts.nodes, scope);
  for (const std::string_view source : parts.outputs) {
    const Declaration declaration(source);
    Value& value = scope.add_output(declaration.name);
    if (&value.graph() == &graph) declare(value, source, declaration.type);
    saw_unsorted_node_ |= value.producer() != nullptr && !value.producer()->is_attached();
  }
  read_inner_declarations(parts.declarations, scope);
  read_citations(parts, scope);
}

void GraphReader::read_main_graph(std::string_view record) { read_graph(record, model_.graph(), nullptr); }

void GraphReader::read_function_body(std::string_view record, Graph& body) {
  body.source = record;
  Parts parts;
  Scope scope{body, nullptr, TextMap<Value*>()};
  for (Fields field(record); field.next();) {
    switch (field.key) {
      case function_proto::kName: body.name = field.bytes; break;
      case function_proto::kInput: scope.define(field.bytes, body.add_input(field.bytes, {})); break;
      case function_proto::kOutput: parts.outputs.push_back(field.bytes); break;
      case function_proto::kNode: parts.nodes.push_back(field.bytes); break;
      case function_proto::kValueInfo: parts.declarations.push_back(field.bytes); break;
      default: break;
    }
  }
  read_nodes(parts.nodes, scope);
  for (const std::string_view name : parts.outputs) scope.add_output(name);
  read_inner_declarations(parts.declarations, scope);
}

}  // namespace regraft::onnx
