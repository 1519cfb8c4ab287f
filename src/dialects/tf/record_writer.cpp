#include "dialects/tf/record_writer.h"

#include "dialects/tf/dtypes.h"
#include "dialects/tf/signature.h"
#include "dialects/tf/wire.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tf {
namespace {

uint32_t require_code(const Type& type) {
  const std::optional<uint32_t> code = code_of_type(type);
  if (!code) fail("TensorFlow has no type {}", printable(to_string(type)));
  return *code;
}

void add_shape(Encoder& out, Key key, const std::optional<Shape>& shape) {
  out.add_nested(key, [&] {
    if (!shape) return out.add_integer(shape_proto::kUnknownRank, 1);
    for (const Dim dim : *shape) {
      out.add_nested(shape_proto::kDim,
                     [&] { out.add_integer(shape_proto::kSize, dim.is_static() ? dim.value() : -1); });
    }
  });
}

void add_tensor(Encoder& out, const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  out.add_integer(tensor_proto::kDType, require_code(Type::tensor(dtype)));
  add_shape(out, tensor_proto::kShape, shape_of(tensor.extents()));
  const uint32_t list = encoding_of(dtype)->list_field;
  if (tensor.size() == 0) return;
  // A list of one stands for a splat, and is where other tools look for a scalar.
  const bool is_one = tensor.is_splat() || tensor.rank() == 0;
  if (dtype == DType::kString) {
    for (const std::string& text : tensor.strings()) out.add_bytes(bytes_key(list), text);
  } else if (is_one && dtype == DType::kF32) {
    out.add_float(fixed32_key(list), tensor.number(0));
  } else if (is_one && (is_integer(dtype) || dtype == DType::kBool)) {
    out.add_integer(varint_key(list), tensor.integer(0));
  } else {
    out.add_nested(tensor_proto::kContent, [&] { out.append(tensor); });
  }
}

void add_list(Encoder& out, const AttributeValue& value, Form form) {
  if (const auto* strings = std::get_if<std::vector<std::string>>(&value)) {
    for (const std::string& text : *strings) out.add_bytes(bytes_key(attr_value::kString), text);
  } else if (const auto* floats = std::get_if<std::vector<double>>(&value)) {
    for (const double number : *floats) out.add_float(fixed32_key(attr_value::kFloat), number);
  } else {
    for (const int64_t number : std::get<std::vector<int64_t>>(value)) {
      if (form == Form::kDTypes) {
        out.add_integer(varint_key(attr_value::kDType), require_code(Type::tensor(dtype_from_number(number))));
      } else {
        out.add_integer(varint_key(form == Form::kBools ? attr_value::kBool : attr_value::kInt), number);
      }
    }
  }
}

void add_value(Encoder& out, std::string_view name, const AttributeValue& value, Form form) {
  switch (regraft::kind_of(value)) {
    case AttributeKind::kInt:
      return out.add_integer(varint_key(form == Form::kBool ? attr_value::kBool : attr_value::kInt),
                             std::get<int64_t>(value));
    case AttributeKind::kFloat: return out.add_float(fixed32_key(attr_value::kFloat), std::get<double>(value));
    case AttributeKind::kString: return out.add_bytes(bytes_key(attr_value::kString), std::get<std::string>(value));
    case AttributeKind::kInts:
    case AttributeKind::kFloats:
    case AttributeKind::kStrings:
      return out.add_nested(bytes_key(attr_value::kList), [&] { add_list(out, value, form); });
    case AttributeKind::kTensor:
      return out.add_nested(bytes_key(attr_value::kTensor), [&] { add_tensor(out, std::get<Tensor>(value)); });
    case AttributeKind::kType: {
      const Type& type = std::get<Type>(value);
      if (form == Form::kShape || (form == Form::kOther && !code_of_type(type))) {
        return add_shape(out, bytes_key(attr_value::kShape), type.shape);
      }
      return out.add_integer(varint_key(attr_value::kDType), require_code(type));
    }
    default: fail("a NodeDef cannot hold the attribute '{}'", printable(name));
  }
}

}  // namespace

void add_attribute(Encoder& out, std::string_view name, const AttributeValue& value, Form form) {
  out.add_nested(node_def::kAttribute, [&] {
    out.add_bytes(node_def::kKey, name);
    out.add_nested(node_def::kValue, [&] { add_value(out, name, value, form); });
  });
}

void add_attribute(Encoder& out, const Op& op, const Attribute& attribute) {
  if (!attribute.source.empty()) return out.add_bytes(node_def::kAttribute, attribute.source);
  const Schema* schema = schema_of(op);
  const AttributeSchema* spec = schema != nullptr ? schema->find_attribute(attribute.name) : nullptr;
  add_attribute(out, attribute.name, attribute.value, spec != nullptr ? spec->form : Form::kOther);
}

void add_implied_attributes(Encoder& out, const Node& node) {
  const Schema* schema = schema_of(node.op());
  if (schema == nullptr) return;
  for (const AttributeSchema& spec : schema->attributes()) {
    if (node.find_attribute(spec.name) != nullptr) continue;
    if (const std::optional<AttributeValue> value = implied_attribute(node, spec)) {
      add_attribute(out, spec.name, *value, spec.form);
    } else if (spec.default_record.empty()) {
      fail("it needs the attribute '{}'", spec.name);
    }
  }
}

std::string write_node_def(const Node& node) {
  Encoder out(nullptr);
  out.add_bytes(node_def::kOp, node.op().name);
  for (size_t i = 0; i < node.operand_count(); ++i) out.add_bytes(node_def::kInput, "");
  for (const Attribute& attribute : node.attributes) add_attribute(out, node.op(), attribute);
  add_implied_attributes(out, node);
  return out.to_string();
}

}  // namespace regraft::tf
