#include "dialects/tflite/options.h"

#include <algorithm>
#include <utility>

#include "dialects/common/conform.h"
#include "dialects/tflite/operators.h"
#include "dialects/tflite/tensors.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tfl {
namespace {

using Integers = std::vector<int64_t>;

struct OptionsUnion {
  std::string_view name;
  std::string_view field;
  std::string_view type_field;
};

constexpr OptionsUnion kUnions[] = {{"BuiltinOptions", "builtin_options", "builtin_options_type"},
                                    {"BuiltinOptions2", "builtin_options_2", "builtin_options_2_type"}};

/// The schema leaves these 0.
bool defaults_to_one(const Builtin& builtin, const Field& field) {
  return field.name.starts_with("stride_") || (builtin.name == "SOFTMAX" && field.name == "beta");
}

bool is_result_dtype(std::string_view name) { return name == "out_type" || name == "output_type"; }

AttributeValue integer_value(const Field& field, int64_t number) {
  if (field.kind == FieldKind::kFloat32) return static_cast<double>(number);
  const std::string_view member = field.enumeration() != nullptr ? field.enumeration()->member(number) : "";
  return member.empty() ? AttributeValue(number) : std::string(member);
}

AttributeValue read_field(const Table& options, const Field& field) {
  switch (attribute_kind(field)) {
    case AttributeKind::kFloat: return options.number(field.name);
    case AttributeKind::kInts: return options.integers(field.name);
    case AttributeKind::kFloats: {
      const std::vector<float> numbers = options.numbers(field.name);
      return std::vector<double>(numbers.begin(), numbers.end());
    }
    default:
      if (field.is_inline()) return integer_value(field, options.integer(field.name));
      return std::string(options.bytes(field.name));
  }
}

void write_field(TableWriter& options, const Field& field, const AttributeValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    options.set_integer(field.name, *integer);
  } else if (const auto* number = std::get_if<double>(&value)) {
    options.set_number(field.name, *number);
  } else if (const auto* integers = std::get_if<Integers>(&value)) {
    options.set_integers(field.name, *integers);
  } else if (const auto* numbers = std::get_if<std::vector<double>>(&value)) {
    options.set_numbers(field.name, std::vector<float>(numbers->begin(), numbers->end()));
  } else if (const EnumSchema* members = field.enumeration()) {
    options.set_integer(field.name, *members->number(std::get<std::string>(value)));
  } else {
    options.set_bytes(field.name, std::get<std::string>(value));
  }
}

std::optional<AttributeValue> dtype_name(const Field& field, const Value* value) {
  if (value == nullptr) return std::nullopt;
  const bool is_declared = value->type.dtype == DType::kUnknown && value->declared;
  const std::optional<int64_t> number = tensor_type_of(is_declared ? value->declared->dtype : value->type.dtype);
  return number ? std::optional(integer_value(field, *number)) : std::nullopt;
}

std::optional<AttributeValue> depth_multiplier(const Node& node) {
  const auto channels = [&node](size_t index) {
    const Value* operand = node.operand(index);
    return operand != nullptr && operand->type.rank() == 4 ? operand->type.shape->back() : Dim();
  };
  const Dim multiplier = channels(0).is(0) ? Dim() : exact_div(channels(1), channels(0));
  return multiplier.is_static() ? std::optional<AttributeValue>(multiplier.value()) : std::nullopt;
}

}  // namespace

AttributeKind attribute_kind(const Field& field) {
  if (field.kind == FieldKind::kFloat32) return field.is_vector ? AttributeKind::kFloats : AttributeKind::kFloat;
  const bool is_bytes = field.is_vector && field.kind == FieldKind::kUint8;
  if (is_bytes || !field.is_number() || field.enumeration() != nullptr) return AttributeKind::kString;
  return field.is_vector ? AttributeKind::kInts : AttributeKind::kInt;
}

std::optional<std::string> fit_option(AttributeValue& value, const Field& field) {
  const EnumSchema* members = field.enumeration();
  if (members == nullptr) {
    if (!conform(value, attribute_kind(field)))
      return fmt::format("the attribute '{}' is of the wrong kind", field.name);
    const auto* list = std::get_if<Integers>(&value);
    if (list == nullptr || field.kind != FieldKind::kInt32 ||
        std::ranges::all_of(*list, std::in_range<int32_t, int64_t>))
      return std::nullopt;
    return fmt::format("the attribute '{}' must fit 32 bits", field.name);
  }
  if (auto* text = std::get_if<std::string>(&value)) {
    const std::optional<DType> dtype = members->name == "TensorType" ? parse_dtype(*text) : std::nullopt;
    if (const auto number = dtype ? tensor_type_of(*dtype) : std::nullopt) *text = members->member(*number);
    if (members->number(*text)) return std::nullopt;
  }
  std::string names;
  for (int i = 0; i < members->count; ++i) names += fmt::format("{}\"{}\"", i > 0 ? ", " : "", members->member(i));
  return fmt::format("the attribute '{}' must be one of {}", field.name, names);
}

std::optional<AttributeValue> default_option(const Node& node, const Field& field) {
  const std::string_view name = field.name;
  if (name == "values_count") return static_cast<int64_t>(node.operand_count());
  if (name == "num_splits" || name == "num") return std::ssize(node.results());
  if (name == "depth_multiplier") return depth_multiplier(node);
  if (name == "in_data_type") return dtype_name(field, node.operand(0));
  if (name == "out_data_type") return dtype_name(field, node.result());
  if (name == "idx_out_type") return dtype_name(field, node.result(1)).value_or(std::string("INT32"));
  if (is_result_dtype(name)) {
    return dtype_name(field, node.result()).value_or(std::string(name == "out_type" ? "INT32" : "INT64"));
  }
  if (name == "new_shape") {
    if (node.operand(1) == nullptr || !node.operand(1)->constant) return std::nullopt;
    return node.operand(1)->integers();
  }
  const Builtin& builtin = *builtin_of(node.op());
  if (defaults_to_one(builtin, field)) return integer_value(field, 1);
  return read_field(Table(*builtin.options()), field);
}

Table options_of(const Table& record, const Builtin& builtin) {
  for (const OptionsUnion& each : kUnions) {
    const Table options = record.table(each.field);
    if (options && options.schema() == builtin.options()) return options;
  }
  return {};
}

std::vector<Attribute> read_options(const Table& options, const Builtin& builtin) {
  std::vector<Attribute> attributes;
  if (builtin.options() == nullptr) return attributes;
  for (const Field& field : builtin.options()->fields()) {
    // A runtime goes by the tensors, and files often leave these at their default.
    if (field.kind == FieldKind::kDeprecated || field.name.ends_with("_data_type")) continue;
    const bool differs_from_ours = defaults_to_one(builtin, field);
    if (options && (options.has(field.name) || differs_from_ours)) {
      attributes.push_back({std::string(field.name), read_field(options, field)});
    } else if (!options && (field.default_value != 0 || differs_from_ours)) {
      // Without the table, a runtime leaves all of its parameters zero.
      attributes.push_back({std::string(field.name), integer_value(field, 0)});
    }
  }
  if (std::optional<std::string> unknown = options.unknown_field()) {
    attributes.push_back({*std::move(unknown), OpaqueAttribute{}});
  }
  return attributes;
}

void set_options(TableWriter& record, const TableSchema* schema, TableOffset options) {
  for (const OptionsUnion& each : kUnions) {
    const std::optional<int64_t> member =
        schema != nullptr ? enum_schema(each.name).number(schema->name) : std::nullopt;
    record.set_integer(each.type_field, member.value_or(0));
    member ? record.set_table(each.field, options) : record.clear(each.field);
  }
}

void write_options(TableWriter& record, FlatWriter& out, const Node& node) {
  const TableSchema* schema = builtin_of(node.op())->options();
  if (schema == nullptr) return set_options(record, nullptr, 0);
  TableWriter options(out, Table(*schema));
  for (const Field& field : schema->fields()) {
    const std::optional<AttributeValue> value = node.attribute(field.name);
    if (value) write_field(options, field, *value);
  }
  set_options(record, schema, options.finish());
}

}  // namespace regraft::tfl
