#include "dialects/onnx/type_writer.h"

#include "dialects/onnx/records.h"

namespace regraft::onnx {
namespace {

/// Whether enough is known for a valid TypeProto.
bool is_complete(const Type& type) {
  if (type.element) return is_complete(*type.element);
  return type.dtype != DType::kUnknown;
}

bool has_rank(const Type& type) { return type.element ? has_rank(*type.element) : type.shape.has_value(); }

void add_names(const Type& type, TextMap<bool>& names) {
  if (type.element) add_names(*type.element, names);
  if (!type.shape) return;
  for (const Dim dim : *type.shape) {
    if (const std::optional<std::string_view> name = dim.name()) names.insert(*name);
  }
}

}  // namespace

void TypeWriter::collect_declared_names() {
  TextMap<bool>& names = declared_names_.emplace();
  const auto add = [&](const Value* value) {
    if (value == nullptr) return;
    const bool is_interface = value->is_input() || value->is_output();
    if (value->is_input()) add_names(value->type, names);
    if (value->declared && (is_interface || !model_.write_inferred_types || !has_rank(value->type))) {
      add_names(*value->declared, names);
    }
  };
  for (const Value* input : model_.graph().inputs()) add(input);
  model_.graph().for_each_node([&add](const Node& node) {
    for (const Value* result : node.results()) add(result);
    for (const Graph* body : node.bodies()) {
      for (const Value* input : body->inputs()) add(input);
    }
  });
}

const std::string& TypeWriter::name_of(Dim dim) {
  const auto [entry, is_new] = dim_names_.try_emplace(dim);
  if (!is_new || dim.is_unknown() || dim.newer_than(0)) return entry->second;
  if (const std::optional<std::string_view> name = dim.name()) return entry->second = *name;
  // A runtime takes sizes of one name to be equal, and a declared name proves nothing of ours.
  if (!declared_names_) collect_declared_names();
  if (std::string text = to_string(dim); declared_names_->find(text) == nullptr) entry->second = std::move(text);
  return entry->second;
}

void TypeWriter::add_dim(Dim dim) {
  out_.add_nested(type_proto::kDim, [&] {
    if (dim.is_static()) {
      if (dim.value() >= 0) out_.add_integer(type_proto::kDimValue, dim.value());
    } else if (const std::string& name = name_of(dim); !name.empty()) {
      out_.add_bytes(type_proto::kDimParam, name);
    }
  });
}

void TypeWriter::add_type(Key key, const Type& type) {
  const auto add_dtype = [&] { out_.add_integer(type_proto::kDType, static_cast<int64_t>(type.dtype)); };
  const auto tensor = [&] {
    add_dtype();
    if (!type.shape) return;
    out_.add_nested(type_proto::kShape, [&] {
      for (const Dim dim : *type.shape) add_dim(dim);
    });
  };
  const auto container = [&] { add_type(type_proto::kElement, *type.element); };
  const auto map = [&] {
    add_dtype();
    add_type(type_proto::kMapValue, *type.element);
  };
  out_.add_nested(key, [&] {
    switch (type.kind) {
      case Type::Kind::kTensor: return out_.add_nested(type_proto::kTensor, tensor);
      case Type::Kind::kSparseTensor: return out_.add_nested(type_proto::kSparseTensor, tensor);
      case Type::Kind::kSequence: return out_.add_nested(type_proto::kSequence, container);
      case Type::Kind::kOptional: return out_.add_nested(type_proto::kOptional, container);
      case Type::Kind::kMap: return out_.add_nested(type_proto::kMap, map);
      case Type::Kind::kOpaque: return out_.add_bytes(type_proto::kOpaque, "");
      case Type::Kind::kUnknown: return;
    }
  });
}

void TypeWriter::add_declaration(Key key, const Value& value, const Type* type) {
  out_.add_nested(key, [&] {
    out_.add_bytes(value_info_proto::kName, value.name);
    if (type != nullptr) add_type(value_info_proto::kType, *type);
    for (Fields field(value.declaration_source); field.next();) {
      const bool is_replaced = field.key == value_info_proto::kName || (field.key == value_info_proto::kType && type);
      if (!is_replaced) out_.append(field.whole);
    }
  });
}

void TypeWriter::add_declared(Key key, const Value& value) {
  const bool record_agrees =
      read_type(bytes_field(value.declaration_source, value_info_proto::kType)) == *value.declared;
  add_declaration(key, value, record_agrees ? nullptr : value.declared.get());
}

void TypeWriter::add_interface(Key key, const Value& value) {
  if (value.declared) return add_declared(key, value);
  add_declaration(key, value, is_complete(value.type) ? &value.type : nullptr);
}

void TypeWriter::add_inner(Key key, const Value& value, bool prefer_inferred) {
  if (prefer_inferred && is_complete(value.type) && (has_rank(value.type) || !value.declared)) {
    add_declaration(key, value, &value.type);
  } else if (value.declared) {
    add_declared(key, value);
  }
}

}  // namespace regraft::onnx
