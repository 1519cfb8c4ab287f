#include "dialects/tflite/subgraph_writer.h"

#include <algorithm>

#include "dialects/tflite/flexbuffer_map.h"
#include "dialects/tflite/operators.h"
#include "dialects/tflite/options.h"
#include "dialects/tflite/subgraph_reader.h"
#include "dialects/tflite/tensors.h"
#include "dialects/tflite/tflite.h"
#include "dialects/tflite/versions.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tfl {
namespace {

constexpr int64_t kCustomCode = 32;

/// Old runtimes read the code from a byte, in which this stands for all that are greater.
constexpr int64_t kLastShortCode = 127;

bool is_stand_in(const Node& node) { return is_op(node, kVariable) || is_op(node, kStoredTensor); }

bool is_intermediate(const Attribute& attribute) {
  return attribute.name.starts_with(kIntermediate) && kind_of(attribute.value) == AttributeKind::kType;
}

/// Whether the node has just the operator and the options that its record gives.
bool agrees(const Node& node, DecodedOperator decoded) {
  std::erase_if(decoded.attributes, [&node](const Attribute& attribute) {
    return attribute.name == "new_shape" && is_op(node, "RESHAPE");
  });
  const auto is_kept = [&node](const Attribute& attribute) {
    const AttributeValue* own = node.find_attribute(attribute.name);
    return own != nullptr && (kind_of(*own) == AttributeKind::kOpaque || identical(*own, attribute.value));
  };
  const auto count = std::ssize(node.attributes) - std::ranges::count_if(node.attributes, is_intermediate);
  return decoded.op == &node.op() && count == std::ssize(decoded.attributes) &&
         std::ranges::all_of(decoded.attributes, is_kept);
}

class SubgraphWriter {
 public:
  explicit SubgraphWriter(Assembly& assembly) : assembly_(assembly), state_(assembly.state), out_(assembly.out) {}

  TableOffset write(const Graph& graph) {
    TableWriter record(out_, state_.record(graph.source, "SubGraph"));
    record.set_integers("inputs", indices_of(graph.inputs()));
    std::vector<TableOffset> operators;
    for (const Node& node : graph) {
      if (is_stand_in(node)) continue;
      try {
        operators.push_back(write_operator(node));
      } catch (const Error& error) {
        fail("{}: {}", describe(node), error.what());
      }
    }
    record.set_integers("outputs", indices_of(graph.outputs()));
    record.set_tables("operators", operators);
    record.set_tables("tensors", tensors_);
    if (!graph.name.empty()) record.set_bytes("name", graph.name);
    return record.finish();
  }

 private:
  std::vector<int64_t> indices_of(std::span<Value* const> values) {
    std::vector<int64_t> indices;
    for (const Value* value : values) indices.push_back(value != nullptr ? index_of(*value) : -1);
    return indices;
  }

  int64_t index_of(const Value& value) {
    int64_t& index = assembly_.tensor_indices[value.id()];
    if (index >= 0) return index;
    try {
      return index = write_tensor(value);
    } catch (const Error& error) {
      fail("the tensor '{}': {}", printable(value.name), error.what());
    }
  }

  int64_t add_tensor(TableWriter& record) {
    tensors_.push_back(record.finish());
    return std::ssize(tensors_) - 1;
  }

  int64_t write_tensor(const Value& value) {
    const Node* producer = value.producer();
    const bool is_stored = producer != nullptr && is_op(*producer, kStoredTensor);
    const Table base = state_.record(is_stored ? value.data_source : value.declaration_source, "Tensor");
    if (is_stored && !base) fail("only the file that it came from describes it");
    TableWriter record(out_, base);
    if (value.name != base.bytes("name")) record.set_bytes("name", value.name);
    if (is_stored) {
      record.set_integer("buffer", assembly_.buffers.add(state_.buffer(base.integer("buffer"))));
    } else {
      const Tensor& data = value.is_input() ? value.default_value : value.constant;
      record.set_integer("buffer", data && producer == nullptr ? assembly_.buffers.add(data) : 0);
      if (const std::optional<StoredShape> shape = assembly_.shapes.of(value)) set_shape(record, *shape);
      if (producer != nullptr && is_op(*producer, kVariable)) record.set_integer("is_variable", 1);
    }
    const bool is_untyped = value.type.kind == Type::Kind::kUnknown && value.declared;
    set_encoding(record, base, is_untyped ? *value.declared : value.type);
    return add_tensor(record);
  }

  static void set_shape(TableWriter& record, const StoredShape& shape) {
    record.set_integers("shape", shape.sizes);
    record.set_integer("has_rank", shape.has_rank ? 1 : 0);
    record.clear("shape_signature");
    if (shape.signature != shape.sizes) record.set_integers("shape_signature", shape.signature);
  }

  /// The dtype and the quantization.
  void set_encoding(TableWriter& record, const Table& base, const Type& type) {
    const Table details = base.table("quantization").table("details");
    if (details && details.schema()->name != "CustomQuantization") {
      fail("a change would lose the tensors that its {} refers to", details.schema()->name);
    }
    if (type.kind == Type::Kind::kOpaque) {
      if (!base) record.set_integer("type", *enum_schema("TensorType").number("RESOURCE"));
      return;
    }
    if (!type.is_tensor() || type.dtype == DType::kUnknown) fail("it is not known to be a tensor of some dtype");
    const std::optional<int64_t> number = tensor_type_of(type.dtype);
    if (!number) fail("TFLite has no dtype {}", to_string(type.dtype));
    record.set_integer("type", *number);
    const std::shared_ptr<const Quantization> old = read_quantization(base);
    if (old == type.quantization || (old && type.quantization && *old == *type.quantization)) return;
    if (!type.quantization) return record.clear("quantization");
    TableWriter quantization(out_, "QuantizationParameters");
    quantization.set_numbers("scale", type.quantization->scales);
    quantization.set_integers("zero_point", type.quantization->zero_points);
    quantization.set_integer("quantized_dimension", type.quantization->axis);
    record.set_table("quantization", quantization.finish());
  }

  std::vector<int64_t> write_intermediates(const Node& node) {
    std::vector<int64_t> indices;
    for (const Attribute& attribute : node.attributes) {
      if (!is_intermediate(attribute)) continue;
      if (attribute.name != fmt::format("{}{}", kIntermediate, indices.size())) {
        fail("its intermediates must be numbered from 0, in order");
      }
      const Type& type = std::get<Type>(attribute.value);
      const Table base = state_.record(attribute.source, "Tensor");
      TableWriter record(out_, base);
      record.set_integer("buffer", base ? assembly_.buffers.add(state_.buffer(base.integer("buffer"))) : 0);
      if (!base) set_shape(record, {type.extents().value_or(Extents()), type.extents().value_or(Extents())});
      set_encoding(record, base, type);
      indices.push_back(add_tensor(record));
    }
    return indices;
  }

  TableOffset write_operator(const Node& node) {
    const Table source = state_.record(node.source, "Operator");
    const bool is_call = node.callee != nullptr;
    const bool is_untouched = source && !node.is_new && (is_call || agrees(node, decode_operator(state_, source)));
    TableWriter record(out_, is_untouched ? source : Table(*source.schema()));
    std::vector<int64_t> inputs = indices_of(node.operands());
    if (is_call) {
      write_call(record, node, is_untouched ? source : Table(*source.schema()));
    } else if (is_untouched) {
      keep_code(record, source, has_new_dtypes(node) ? required_version(node) : 0);
    } else {
      builtin_of(node.op()) != nullptr ? write_builtin(record, node, inputs) : write_custom(record, node);
      record.set_integer("debug_metadata_index", source.integer("debug_metadata_index"));
    }
    record.set_integers("inputs", inputs);
    record.set_integers("outputs", indices_of(node.results()));
    const std::vector<int64_t> intermediates = write_intermediates(node);
    intermediates.empty() ? record.clear("intermediates") : record.set_integers("intermediates", intermediates);
    return record.finish();
  }

  void set_code(TableWriter& record, int64_t builtin, std::string_view custom, int64_t version) {
    const Table none(table_schema("OperatorCode"));
    record.set_integer("opcode_index", assembly_.operator_code(builtin, custom, version, none));
  }

  bool has_new_dtypes(const Node& node) const {
    return builtin_of(node.op()) != nullptr && std::ranges::any_of(node.operands(), [this](const Value* value) {
             const Table record = state_.record(value != nullptr ? value->declaration_source : "", "Tensor");
             return value != nullptr && (!record || record.integer("type") != tensor_type_of(value->type.dtype));
           });
  }

  void keep_code(TableWriter& record, const Table& source, int64_t least_version) {
    const Table& code = state_.operator_code(source);
    const int64_t version = std::max(code.integer("version"), least_version);
    record.set_integer("opcode_index",
                       assembly_.operator_code(builtin_code(code), code.bytes("custom_code"), version, code));
    if (!source.has("large_custom_options_offset")) return;
    record.set_bytes("custom_options", state_.custom_options(source));
    record.clear("large_custom_options_offset");
    record.clear("large_custom_options_size");
  }

  void write_builtin(TableWriter& record, const Node& node, std::vector<int64_t>& inputs) {
    for (Attribute attribute : node.attributes) {
      if (const auto problem = attribute_problem(node.op(), attribute)) fail("{}", *problem);
    }
    const Builtin& builtin = *builtin_of(node.op());
    // Their kernels want every operand listed, and the others only those that are there.
    const bool lists_all = builtin.name == "FULLY_CONNECTED" || builtin.name.starts_with("BIDIRECTIONAL");
    if (!builtin.name.ends_with("LSTM")) inputs.resize(node.operand_count());
    if (lists_all) inputs.resize(std::max<size_t>(inputs.size(), builtin.max_operands), -1);
    set_code(record, builtin.code(), "", required_version(node));
    write_options(record, out_, node);
  }

  void write_custom(TableWriter& record, const Node& node) {
    const EncodedOperator encoded = encode_custom(node);
    set_code(record, kCustomCode, encoded.code, 1);
    if (!encoded.options.empty()) record.set_bytes("custom_options", encoded.options);
  }

  void write_call(TableWriter& record, const Node& node, const Table& source) {
    const Builtin& composite = *builtin_of(op_named("STABLEHLO_COMPOSITE"));
    const Graph& body = *node.callee->body;
    if (node.operands().size() != body.inputs().size() || node.results().size() != body.outputs().size()) {
      fail("a call in TFLite passes every input of its function, and takes every output");
    }
    const Table base = options_of(source, composite);
    TableWriter options(out_, base ? base : Table(*composite.options()));
    options.set_bytes("name", code_of_op(node.op()));
    options.set_integer("decomposition_subgraph_index", assembly_.subgraph_indices.at(&body));
    const std::optional<std::vector<Attribute>> old = read_map(base.bytes("composite_attributes"));
    if (!old || !agrees(node, {&node.op(), *old}))
      options.set_bytes("composite_attributes", write_map(node.attributes));
    set_options(record, composite.options(), options.finish());
    source ? keep_code(record, source, 0) : set_code(record, composite.code(), "", 1);
  }

  Assembly& assembly_;
  const FileState& state_;
  FlatWriter& out_;
  std::vector<TableOffset> tensors_;
};

}  // namespace

Assembly::Assembly(const Model& model, std::span<Graph* const> subgraphs)
    : state(state_of(model)), shapes(model), tensor_indices(model.value_id_limit(), -1) {
  for (const Graph* graph : subgraphs) subgraph_indices.emplace(graph, subgraph_indices.size());
}

int64_t Assembly::operator_code(int64_t builtin, std::string_view custom, int64_t version, const Table& base) {
  const auto [entry, is_new] = code_indices.try_emplace({builtin, std::string(custom), version}, operator_codes.size());
  if (!is_new) return entry->second;
  TableWriter record(out, base);
  record.set_integer("version", version);
  if (!base) {
    record.set_integer("deprecated_builtin_code", std::min(builtin, kLastShortCode));
    record.set_integer("builtin_code", builtin);
    if (builtin == kCustomCode) record.set_bytes("custom_code", custom);
  }
  operator_codes.push_back(record.finish());
  return entry->second;
}

TableOffset write_subgraph(Assembly& assembly, const Graph& graph) { return SubgraphWriter(assembly).write(graph); }

}  // namespace regraft::tfl
