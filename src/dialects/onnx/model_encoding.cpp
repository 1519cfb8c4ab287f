#include "dialects/onnx/model_encoding.h"

#include <algorithm>

#include "dialects/onnx/composite_names.h"
#include "dialects/onnx/node_writer.h"
#include "dialects/onnx/placeholders.h"
#include "dialects/onnx/preparation.h"
#include "dialects/onnx/versions.h"

namespace regraft::onnx {
namespace {

/// More than a node takes even with an exporter's stack trace.
constexpr size_t kRoomPerNode = 2048;

const FileState& state_of(const Model& model) {
  static const FileState kNone;
  const auto* state = dynamic_cast<const FileState*>(model.format_state.get());
  return state != nullptr ? *state : kNone;
}

/// In the file's order, and new ones last.
std::vector<const Value*> initializers_of(const Graph& graph, std::vector<const Value*> stored_values) {
  std::vector<const Value*> values = std::move(stored_values);
  for (const Value* input : graph.inputs()) {
    if (input->default_value || !input->data_source.empty()) values.push_back(input);
  }
  for (const Value* constant : graph.constants()) {
    if (constant->uses().empty() ? !constant->data_source.empty() : !is_only_lifted(*constant)) {
      values.push_back(constant);
    }
  }
  std::ranges::stable_sort(values, {}, [](const Value* value) {
    return value->data_source.empty() ? UINTPTR_MAX : reinterpret_cast<uintptr_t>(value->data_source.data());
  });
  return values;
}

bool is_written(const Node& node) {
  if (!node.op().has(Op::kLiteral)) return true;
  return !is_stored_value(node) && !is_citation(node) && !(node.result() != nullptr && is_only_lifted(*node.result()));
}

class ModelWriter {
 public:
  ModelWriter(const PreparedModel& prepared, Placement placement, const std::string& location, Encoding& encoding)
      : prepared_(prepared),
        out_(encoding.model),
        tensors_(prepared.state, placement, location, encoding.model, encoding.data),
        types_(prepared.model, encoding.model),
        nodes_(out_, tensors_, types_, [this](Key key, const Graph& body) { add_graph(key, body); }),
        writes_inferred_types_(prepared.model.write_inferred_types) {}

  void add_model() {
    const Graph& graph = prepared_.model.graph();
    const auto add_main_graph = [&] {
      add_graph(model_proto::kGraph, graph);
      add_opsets(model_proto::kOpsetImport, graph);
    };
    const bool keeps_ir_version = prepared_.ir_version == prepared_.state.ir_version;
    if (!keeps_ir_version) out_.add_integer(model_proto::kIrVersion, prepared_.ir_version);
    if (prepared_.state.contents.empty()) {
      out_.add_bytes(model_proto::kProducerName, "regraft");
      add_main_graph();
    }
    for (Fields field(prepared_.state.contents); field.next();) {
      if (field.key == model_proto::kGraph) {
        add_main_graph();
      } else if (field.key == model_proto::kTrainingInfo) {
        tensors_.copy(field.key, Message::kTraining, field.bytes);
      } else if (field.key != model_proto::kOpsetImport && field.key != model_proto::kFunction &&
                 (field.key != model_proto::kIrVersion || keeps_ir_version)) {
        out_.append(field.whole);
      }
    }
    // What inference found in a function's body may hold for one call alone.
    writes_inferred_types_ = false;
    for (const Function& function : prepared_.model.functions) {
      out_.add_nested(model_proto::kFunction, [&] { add_function(function); });
    }
  }

 private:
  void add_opsets(Key key, const Graph& graph) {
    for (const Opset& opset : graph.opsets) {
      if (!opset.source.empty() && integer_field(opset.source, opset_proto::kVersion) == opset.version) {
        out_.add_bytes(key, opset.source);
        continue;
      }
      out_.add_nested(key, [&] {
        out_.add_bytes(opset_proto::kDomain, domain_in_file(opset.domain));
        out_.add_integer(opset_proto::kVersion, opset.version);
      });
    }
  }

  bool is_sparse(const Value& value) const { return prepared_.state.sparse_records.contains(value.data_source.data()); }

  void add_initializer(const Value& value) {
    if (value.data_source.empty()) {
      tensors_.add(graph_proto::kInitializer, value.is_input() ? value.default_value : value.constant, value.name);
    } else if (is_sparse(value)) {
      tensors_.copy(graph_proto::kSparseInitializer, Message::kSparseTensor, value.data_source, value.name);
    } else {
      tensors_.copy(graph_proto::kInitializer, Message::kTensor, value.data_source, value.name);
    }
  }

  /// A function has no initializers, but a branch that was spliced into it may have brought one.
  void add_stored_value_as_node(const Value& value) {
    const bool sparse = is_sparse(value);
    out_.add_nested(function_proto::kNode, [&] {
      out_.add_bytes(node_proto::kOutput, value.name);
      out_.add_bytes(node_proto::kOpType, "Constant");
      out_.add_nested(node_proto::kAttribute, [&] {
        out_.add_bytes(attribute_proto::kName, sparse ? "sparse_value" : "value");
        tensors_.copy(sparse ? attribute_proto::kSparseTensor : attribute_proto::kTensor,
                      sparse ? Message::kSparseTensor : Message::kTensor, value.data_source);
        out_.add_integer(attribute_proto::kType,
                         static_cast<int64_t>(sparse ? AttributeCode::kSparseTensor : AttributeCode::kTensor));
      });
    });
  }

  void add_result_declarations(Key key, const Graph& graph, bool with_outputs) {
    for (const Node& node : graph) {
      if (!is_written(node)) continue;
      for (const Value* result : node.results()) {
        if (result == nullptr || (result->is_output() && !with_outputs)) continue;
        types_.add_inner(key, *result, writes_inferred_types_);
      }
    }
  }

  void add_graph(Key key, const Graph& graph) {
    out_.add_nested(key, [&] {
      std::vector<const Value*> stored_values;
      for (const Node& node : graph) {
        if (is_stored_value(node)) stored_values.push_back(node.result());
        if (is_written(node)) nodes_.add_node(graph_proto::kNode, node);
      }
      if (!graph.name.empty() || !prepared_.is_unedited || bytes_field(graph.source, graph_proto::kName).data()) {
        const bool needs_name = graph.name.empty() && !prepared_.is_unedited;
        out_.add_bytes(graph_proto::kName, !needs_name ? graph.name : graph.owner() != nullptr ? "body" : "main");
      }
      const std::vector<const Value*> initializers = initializers_of(graph, std::move(stored_values));
      for (const Value* value : initializers) add_initializer(*value);

      // An unedited graph keeps even the declarations that no value took: repeated ones, and those of nothing.
      const bool keeps_declarations = prepared_.is_unedited;
      const bool lists_initializers = prepared_.ir_version < 4;
      if (!keeps_declarations) {
        for (const Value* input : graph.inputs()) types_.add_interface(graph_proto::kInput, *input);
        for (const Value* value : initializers) {
          if (lists_initializers && !value->is_input()) types_.add_interface(graph_proto::kInput, *value);
        }
        for (const Value* output : graph.outputs()) types_.add_interface(graph_proto::kOutput, *output);
        for (const Value* value : initializers) {
          if (lists_initializers || writes_inferred_types_ || value->is_input() || value->is_output()) continue;
          types_.add_inner(graph_proto::kValueInfo, *value, false);
        }
        add_result_declarations(graph_proto::kValueInfo, graph, false);
      }
      for (Fields field(graph.source); field.next();) {
        bool is_kept = true;
        switch (field.key) {
          case graph_proto::kNode:
          case graph_proto::kName:
          case graph_proto::kInitializer:
          case graph_proto::kSparseInitializer: is_kept = false; break;
          case graph_proto::kInput:
          case graph_proto::kOutput:
          case graph_proto::kValueInfo: is_kept = keeps_declarations; break;
          default: break;
        }
        if (is_kept) out_.append(field.whole);
      }
    });
  }

  void add_function(const Function& function) {
    namespace proto = function_proto;
    const Graph& body = *function.body;
    if (body.source.empty()) {
      out_.add_bytes(proto::kName, name_in_file(*function.op, &function));
      out_.add_bytes(proto::kDomain, domain_in_file(function.op->domain));
      if (!function.overload.empty() && !has_overload_in_name(&function))
        out_.add_bytes(proto::kOverload, function.overload);
    }
    for (const Value* input : body.inputs()) out_.add_bytes(proto::kInput, input->name);
    for (const Value* output : body.outputs()) out_.add_bytes(proto::kOutput, output->name);
    for (const std::string_view parameter : function.parameters) out_.add_bytes(proto::kParameter, parameter);
    for (const Node& node : body) {
      if (is_stored_value(node)) add_stored_value_as_node(*node.result());
      if (is_written(node)) nodes_.add_node(proto::kNode, node);
    }
    add_opsets(proto::kOpsetImport, body);
    nodes_.add_attributes(proto::kDefault, function.defaults, nullptr);
    if (!prepared_.is_unedited) {
      for (const Value* input : body.inputs()) types_.add_inner(proto::kValueInfo, *input, false);
      add_result_declarations(proto::kValueInfo, body, true);
    }
    constexpr Key kRewritten[] = {proto::kInput, proto::kOutput,      proto::kParameter,
                                  proto::kNode,  proto::kOpsetImport, proto::kDefault};
    for (Fields field(body.source); field.next();) {
      if (field.key == proto::kValueInfo ? prepared_.is_unedited : std::ranges::count(kRewritten, field.key) == 0) {
        out_.append(field.whole);
      }
    }
  }

  const PreparedModel& prepared_;
  Encoder& out_;
  TensorWriter tensors_;
  TypeWriter types_;
  NodeWriter nodes_;
  bool writes_inferred_types_;
};

}  // namespace

PreparedModel::PreparedModel(Model& edited)
    : model(edited),
      state(state_of(edited)),
      is_unedited(!state.contents.empty() && !edited.write_inferred_types &&
                  fingerprint(edited) == state.fingerprint_when_read),
      ir_version(is_unedited ? state.ir_version : prepare_for_writing(edited, state)) {}

Encoding encode(const PreparedModel& prepared, Placement placement, const std::string& location) {
  Encoding encoding{Encoder(prepared.state.file), Encoder(prepared.state.file)};
  encoding.model.reserve(prepared.model.node_id_limit() * kRoomPerNode);
  ModelWriter(prepared, placement, location, encoding).add_model();
  return encoding;
}

}  // namespace regraft::onnx
