#include "dialects/tflite/subgraph_reader.h"

#include <algorithm>
#include <set>

#include "dialects/tflite/flexbuffer_map.h"
#include "dialects/tflite/operators.h"
#include "dialects/tflite/options.h"
#include "dialects/tflite/tensors.h"
#include "dialects/tflite/tflite.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tfl {
namespace {

bool runs_subgraph(const Node& node) {
  return node.callee != nullptr || std::ranges::any_of(node.op().attributes, [](const AttributeSpec& spec) {
           return spec.name.ends_with("subgraph_index");
         });
}

bool is_opaque(const Value* value) {
  return value != nullptr && value->declared && value->declared->kind == Type::Kind::kOpaque;
}

class SubgraphReader {
 public:
  SubgraphReader(Reading& reading, const Table& record, Graph& graph)
      : reading_(reading),
        state_(reading.state),
        graph_(graph),
        tensors_(record.tables("tensors")),
        values_(tensors_.size()) {}

  void add_input(int64_t index, bool is_entry) {
    Value& input = define(index, graph_.add_input({}, {}));
    input.type = *input.declared;
    if (!is_entry && input.type.shape) std::ranges::fill(*input.type.shape, Dim());
    within_tensor(index, [&] {
      if (data_of(tensors_[index]).size > 0) input.default_value = constant_of(tensors_[index], *input.declared);
    });
  }

  void add_operator(const Table& record) {
    reading_.budget.spend(state_.custom_options(record).size() +
                          state_.operator_code(record).bytes("custom_code").size());
    DecodedOperator decoded = decode_operator(state_, record);
    const Function* callee = callee_of(record, *decoded.op);
    if (callee != nullptr) {
      const std::string_view map = record.table("builtin_options_2").bytes("composite_attributes");
      decoded = {callee->op, read_map(map).value_or(std::vector<Attribute>())};
    }
    std::vector<Value*> operands;
    for (const int64_t index : record.integers("inputs")) operands.push_back(index == -1 ? nullptr : &use(index));
    Node& node = graph_.make_node(*decoded.op, operands, 0);
    node.source = record.record();
    node.callee = callee;
    node.attributes = std::move(decoded.attributes);
    for (const int64_t index : record.integers("outputs")) {
      index == -1 ? node.add_omitted_result() : void(define(index, node.add_result()));
    }
    int count = 0;
    for (const int64_t index : record.integers("intermediates")) {
      node.attributes.push_back({fmt::format("{}{}", kIntermediate, count++), type_of(index), tensor(index).record()});
    }
    graph_.append(node);
    if (node.op().dialect == &dialect()) dialect().present(node);
  }

  Value& use(int64_t index) {
    const Table& record = tensor(index);
    if (values_[index] != nullptr) return *values_[index];
    Type type = type_of(index);
    Tensor constant;
    within_tensor(index, [&] { constant = constant_of(record, type); });
    if (constant) {
      Value& value = graph_.add_constant(std::move(constant));
      value.data_source = record.record();
      type.shape = value.type.shape;
      value.type.quantization = type.quantization;
      return define(index, value, std::move(type));
    }
    const bool is_blank_variable = record.integer("is_variable") != 0 && data_of(record).size == 0;
    Node& node = graph_.make_node(op_named(is_blank_variable ? kVariable : kStoredTensor), {});
    if (!is_blank_variable) node.attributes.push_back({std::string(kRecord), OpaqueAttribute{}});
    graph_.append(node);
    node.result()->type = type;
    node.result()->data_source = record.record();
    return define(index, *node.result(), std::move(type));
  }

  /// Operators that share a state have nothing but their order in the file to say which runs first.
  void keep_order_of_effects(bool has_resources) {
    const auto is_shared_variable = [this](const Value* value) {
      return value != nullptr && value->uses().size() > 1 &&
             state_.record(value->declaration_source, "Tensor").integer("is_variable") != 0;
    };
    Node* previous = nullptr;
    for (Node& node : graph_) {
      const bool may_write = has_resources && runs_subgraph(node);
      if (may_write && node.result() != nullptr) node.result()->is_protected = true;
      if (!may_write && !(has_resources && std::ranges::any_of(node.operands(), is_opaque)) &&
          std::ranges::none_of(node.operands(), is_shared_variable)) {
        continue;
      }
      if (previous != nullptr) node.add_control_input(*previous);
      previous = &node;
    }
  }

 private:
  const Table& tensor(int64_t index) const {
    if (index < 0 || index >= std::ssize(tensors_)) fail("there is no tensor {}", index);
    return tensors_[index];
  }

  void within_tensor(int64_t index, FunctionRef<void()> action) const {
    const std::string_view name = tensor(index).bytes("name");
    try {
      action();
    } catch (const Error& error) {
      fail("tensor {} '{}': {}", index, printable(name), error.what());
    }
  }

  Type type_of(int64_t index) const {
    reading_.budget.spend(tensor(index).table("quantization").bytes("scale").size());
    Type type;
    within_tensor(index, [&] { type = read_type(tensors_[index], state_.marks_ranks); });
    return type;
  }

  FileRange data_of(const Table& record) const { return state_.buffer(record.integer("buffer")); }

  Value& define(int64_t index, Value& value) { return define(index, value, type_of(index)); }

  Value& define(int64_t index, Value& value, Type type) {
    if (values_[index] != nullptr) within_tensor(index, [] { fail("it is written twice, or after it is read"); });
    value.name = tensors_[index].bytes("name");
    value.declaration_source = tensors_[index].record();
    value.declared = std::make_shared<const Type>(std::move(type));
    return *(values_[index] = &value);
  }

  /// Null unless the record holds plain elements that never change.
  Tensor constant_of(const Table& record, const Type& type) const {
    const FileRange data = data_of(record);
    const Extents extents = record.integers("shape");
    const bool is_plain = type.is_tensor() && record.integer("is_variable") == 0 && !record.has("sparsity") &&
                          record.table("quantization").integer("details_type") == 0 && !record.unknown_field();
    if (!is_plain || (data.size == 0 && std::ranges::count(extents, 0) == 0)) return {};
    if (data.size == 0) return Tensor::allocate(type.dtype, extents);
    if (type.dtype == DType::kString) {
      reading_.budget.spend(data.size);
      return read_strings(state_.file->contents().substr(data.offset, data.size), extents);
    }
    const uint64_t needed = Tensor::splat(Tensor::allocate(type.dtype, {}), extents).byte_size();
    if (data.size > needed || (data.size < needed && state_.is_compressed)) return {};
    return Tensor::in_file(type.dtype, extents, data);
  }

  const Function* callee_of(const Table& record, const Op& op) const {
    const Table options = &op == &op_named("STABLEHLO_COMPOSITE") ? options_of(record, *builtin_of(op)) : Table();
    return options ? reading_.callees[options.integer("decomposition_subgraph_index")] : nullptr;
  }

  Reading& reading_;
  const FileState& state_;
  Graph& graph_;
  std::vector<Table> tensors_;
  std::vector<Value*> values_;
};

/// Arrays are passed by name, which a file need not make unique, or give at all.
void name_apart(Model& model, std::span<Value* const> values, std::string_view stem) {
  std::set<const Value*> seen;
  std::set<std::string_view> names;
  for (size_t i = 0; i < values.size(); ++i) {
    Value& value = *values[i];
    if (!seen.insert(&value).second) continue;
    const bool lacks_name = value.name.empty() && values.size() > 1;
    if (lacks_name) value.name = model.keep(fmt::format("{}{}", stem, i));
    while (!names.insert(value.name).second) value.name = model.keep(fmt::format("{}_{}", value.name, i));
  }
}

}  // namespace

DecodedOperator decode_operator(const FileState& state, const Table& record) {
  const Table& code = state.operator_code(record);
  const int64_t number = builtin_code(code);
  const Builtin* builtin = number >= 0 && number < std::ssize(builtins()) ? &builtins()[number] : nullptr;
  const std::string_view custom_options = state.custom_options(record);
  if (builtin != nullptr && builtin->name == "CUSTOM") return decode_custom(code.bytes("custom_code"), custom_options);
  const Op* op = builtin != nullptr ? dialect().find_op(builtin->name) : nullptr;
  if (op == nullptr) {
    return {&resolve_op(kDomain, fmt::format("BUILTIN_{}", number)), {{std::string(kRecord), OpaqueAttribute{}}}};
  }
  DecodedOperator decoded{op, read_options(options_of(record, *builtin), *builtin)};
  if (std::optional<std::string> unknown = record.unknown_field()) {
    decoded.attributes.push_back({*std::move(unknown), OpaqueAttribute{}});
  }
  return decoded;
}

void read_subgraph(Reading& reading, const Table& record, Graph& graph, bool is_entry) {
  graph.name = record.bytes("name");
  graph.source = record.record();
  SubgraphReader reader(reading, record, graph);
  for (const int64_t index : record.integers("inputs")) reader.add_input(index, is_entry);
  const std::vector<Table> operators = record.tables("operators");
  for (size_t i = 0; i < operators.size(); ++i) {
    try {
      reader.add_operator(operators[i]);
    } catch (const Error& error) {
      fail("operator {}: {}", i, error.what());
    }
  }
  for (const int64_t index : record.integers("outputs")) graph.add_output(reader.use(index));
  reader.keep_order_of_effects(reading.state.writes_resources);
  name_apart(graph.model(), graph.inputs(), "input");
  name_apart(graph.model(), graph.outputs(), "output");
}

}  // namespace regraft::tfl
