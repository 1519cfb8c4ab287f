#include "dialects/tf/record_reader.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "dialects/common/encoder.h"
#include "dialects/tf/dtypes.h"
#include "dialects/tf/signature.h"
#include "dialects/tf/tf.h"
#include "dialects/tf/wire.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tf {
namespace {

using File = std::shared_ptr<const MappedFile>;

constexpr size_t kMostAttributes = 1000;

/// What a GraphDef could hold if its short lists were spelled out.
constexpr uint64_t kLargestConstant = INT32_MAX;

uint32_t number_of(const Fields& field) { return field.key >> 3U; }
bool is_packed(const Fields& field) { return field.key == bytes_key(number_of(field)); }

/// Visits a repeated field's numbers, packed or not. `width` is their size in bytes, or 0 for varints.
void for_each_number(const Fields& field, size_t width, FunctionRef<void(uint64_t)> visit) {
  if (!is_packed(field)) return visit(field.number);
  if (width == 0) return for_each_varint(field.bytes, visit);
  if (field.bytes.size() % width != 0) throw MalformedField(field.whole.data());
  for (size_t at = 0; at < field.bytes.size(); at += width) {
    uint64_t number = 0;
    std::memcpy(&number, field.bytes.data() + at, width);
    visit(number);
  }
}

double float_of(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

std::optional<Shape> read_shape(std::string_view record) {
  Shape shape;
  for (Fields field(record); field.next();) {
    if (field.key == shape_proto::kUnknownRank && field.number != 0) return std::nullopt;
    if (field.key != shape_proto::kDim) continue;
    const int64_t size = integer_field(field.bytes, shape_proto::kSize);
    shape.push_back(size < 0 ? Dim() : Dim(size));
  }
  return shape;
}

Tensor stored_plainly(DType dtype, Extents extents, std::string_view bytes, const File& file) {
  if (std::optional<FileRange> range = range_in(file, bytes)) return Tensor::in_file(dtype, std::move(extents), *range);
  return Tensor::copy_of(dtype, std::move(extents), std::as_bytes(std::span(bytes)));
}

/// The elements of a TensorProto's typed list, as a vector.
Tensor read_list(std::string_view record, const Encoding& encoding, const File& file) {
  const DType dtype = encoding.dtype;
  const auto size = static_cast<size_t>(bit_width(dtype) / 8);
  const size_t parts = dtype == DType::kC64 || dtype == DType::kC128 ? 2 : 1;
  const bool is_fixed = parts == 2 || dtype == DType::kF32 || dtype == DType::kF64;
  std::vector<Fields> fields;
  for (Fields field(record); field.next();) {
    if (number_of(field) == encoding.list_field) fields.push_back(field);
  }
  if (dtype == DType::kString) {
    Tensor strings = Tensor::allocate(dtype, {std::ssize(fields)});
    std::ranges::transform(fields, strings.mutable_strings().begin(), &Fields::bytes);
    return strings;
  }
  if (is_fixed && fields.size() == 1 && is_packed(fields[0])) {
    return stored_plainly(dtype, {static_cast<int64_t>(fields[0].bytes.size() / size)}, fields[0].bytes, file);
  }
  std::string bytes;
  for (const Fields& field : fields) {
    for_each_number(field, is_fixed ? size / parts : 0, [&](uint64_t number) {
      if (dtype == DType::kBool) number = number != 0 ? 1 : 0;
      bytes.append(reinterpret_cast<const char*>(&number), size / parts);
    });
  }
  return stored_plainly(dtype, {static_cast<int64_t>(bytes.size() / size)}, bytes, nullptr);
}

/// `list`, then its last element again and again.
Tensor continued(const Tensor& list, const Extents& extents) {
  Tensor whole = Tensor::allocate(list.dtype(), extents);
  if (list.dtype() == DType::kString) {
    std::ranges::fill(whole.mutable_strings(), list.strings().back());
    std::ranges::copy(list.strings(), whole.mutable_strings().begin());
    return whole;
  }
  const std::span<std::byte> all = whole.mutable_bytes();
  const auto size = static_cast<size_t>(bit_width(list.dtype()) / 8);
  std::copy_n(list.bytes().data(), list.byte_size(), all.data());
  for (size_t at = list.byte_size(); at < all.size(); ++at) all[at] = all[at - size];
  return whole;
}

Tensor zero_of(DType dtype) {
  Tensor zero = Tensor::allocate(dtype, {});
  std::ranges::fill(zero.mutable_bytes(), std::byte{0});
  return zero;
}

AttributeValue read_tensor(std::string_view record, const File& file) {
  const std::optional<Type> type = type_of_code(integer_field(record, tensor_proto::kDType));
  if (!type || !type->is_tensor()) return OpaqueAttribute{};
  const DType dtype = type->dtype;
  const std::optional<Shape> shape = read_shape(bytes_field(record, tensor_proto::kShape));
  const std::optional<Extents> extents = shape ? static_extents(*shape) : std::nullopt;
  if (!extents) fail("its tensor has no definite shape");
  if (const std::string_view content = bytes_field(record, tensor_proto::kContent); !content.empty()) {
    return dtype == DType::kString ? AttributeValue(OpaqueAttribute{}) : stored_plainly(dtype, *extents, content, file);
  }
  const Tensor list = read_list(record, *encoding_of(dtype), file);
  const Tensor splat = Tensor::splat(list.size() == 1 ? list : zero_of(dtype), *extents);
  if (list.size() == splat.size()) return list.reshaped(*extents);
  if (list.size() > splat.size()) fail("its tensor {} lists {} elements", to_string(splat.type()), list.size());
  const uint64_t element_size = dtype == DType::kString ? sizeof(std::string) + list.byte_size() : bit_width(dtype) / 8;
  if (static_cast<uint64_t>(splat.size()) > kLargestConstant / element_size) {
    fail("its tensor {} would take more than 2 GB", to_string(splat.type()));
  }
  if (list.size() <= 1) return splat;
  return Tensor::deferred(dtype, *extents, [list, extents] { return continued(list, *extents); });
}

AttributeValue read_attribute_list(std::string_view record, const AttributeSchema* spec) {
  std::vector<int64_t> integers;
  std::vector<double> floats;
  std::vector<std::string> strings;
  bool is_opaque = spec != nullptr && spec->form == Form::kOther;
  const auto add_dtype = [&](uint64_t code) {
    integers.push_back(static_cast<int64_t>(type_of_code(code).value_or(Type()).dtype));
    is_opaque |= integers.back() == 0;
  };
  for (Fields field(record); field.next();) {
    switch (number_of(field)) {
      case attr_value::kString: strings.emplace_back(field.bytes); break;
      case attr_value::kInt:
      case attr_value::kBool: for_each_number(field, 0, [&](uint64_t number) { integers.push_back(number); }); break;
      case attr_value::kFloat:
        for_each_number(field, 4, [&](uint64_t bits) { floats.push_back(float_of(bits)); });
        break;
      case attr_value::kDType: for_each_number(field, 0, add_dtype); break;
      default: is_opaque = true;
    }
  }
  if (is_opaque) return OpaqueAttribute{};
  if (!integers.empty()) return integers;
  if (!floats.empty() || (spec != nullptr && spec->form == Form::kFloats)) return floats;
  if (!strings.empty() || (spec != nullptr && spec->form == Form::kStrings)) return strings;
  return integers;
}

void read_attribute(std::string_view entry, const File& file, NodeDef& node) {
  const std::string_view name = bytes_field(entry, node_def::kKey);
  if (name.starts_with('_')) return;
  const Schema* schema = schema_of(*node.op);
  const AttributeSchema* spec = schema != nullptr ? schema->find_attribute(name) : nullptr;
  std::erase_if(node.attributes, [name](const Attribute& earlier) { return earlier.name == name; });
  if (node.attributes.size() == kMostAttributes) fail("it has more than {} attributes", kMostAttributes);
  node.attributes.push_back(
      {std::string(name), read_attribute_value(bytes_field(entry, node_def::kValue), spec, file), entry});
}

}  // namespace

AttributeValue read_attribute_value(std::string_view record, const AttributeSchema* spec, const File& file) {
  AttributeValue value = OpaqueAttribute{};
  for (Fields field(record); field.next();) {
    switch (field.key) {
      case bytes_key(attr_value::kList): value = read_attribute_list(field.bytes, spec); break;
      case bytes_key(attr_value::kString): value = std::string(field.bytes); break;
      case varint_key(attr_value::kInt): value = field.integer(); break;
      case varint_key(attr_value::kBool): value = int64_t{field.number != 0}; break;
      case fixed32_key(attr_value::kFloat): value = float_of(field.number); break;
      case bytes_key(attr_value::kShape): value = Type::tensor(DType::kUnknown, read_shape(field.bytes)); break;
      case bytes_key(attr_value::kTensor): value = read_tensor(field.bytes, file); break;
      case varint_key(attr_value::kDType):
        if (std::optional<Type> type = type_of_code(field.number)) value = *std::move(type);
        break;
      default: break;
    }
  }
  return value;
}

NodeDef read_node_def(std::string_view record, const File& file) {
  NodeDef node{bytes_field(record, node_def::kName)};
  try {
    const std::string_view op = bytes_field(record, node_def::kOp);
    if (op.empty()) fail("it has no operator");
    node.op = &resolve_op(kDomain, op);
    for (Fields field(record); field.next();) {
      if (field.key == node_def::kInput) node.inputs.push_back(field.bytes);
      if (field.key == node_def::kAttribute) read_attribute(field.bytes, file, node);
    }
  } catch (const Error& error) {
    fail("the node '{}': {}", printable(node.name), error.what());
  }
  return node;
}

Endpoint Endpoint::parse(std::string_view text) {
  if (text.starts_with('^')) return {text.substr(1), kControl};
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {text};
  uint32_t port = 0;
  const auto [end, error] = std::from_chars(text.data() + colon + 1, text.data() + text.size(), port);
  return error == std::errc() && end == text.data() + text.size() ? Endpoint{text.substr(0, colon), port}
                                                                  : Endpoint{text};
}

}  // namespace regraft::tf
