#include "dialects/onnx/records.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "dialects/onnx/wire.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx {
namespace {

/// Elements of a record up to this size are decoded at once.
constexpr size_t kSmallRecord = 1024;
constexpr int kDeepestType = 100;

/// Names that exporters give to all sizes that they do not know, equal or not.
constexpr std::string_view kPlaceholders[] = {"",    "?",       "*",       "-1",      "None",    "none",
                                              "unk", "unknown", "Unknown", "dynamic", "Dynamic", "null"};

/// The number of the field that holds such elements when `raw_data` does not.
uint32_t typed_field(DType dtype) {
  switch (dtype) {
    case DType::kF32:
    case DType::kC64: return tensor_proto::kFloatData;
    case DType::kF64:
    case DType::kC128: return tensor_proto::kDoubleData;
    case DType::kI64: return tensor_proto::kInt64Data;
    case DType::kU32:
    case DType::kU64: return tensor_proto::kUint64Data;
    case DType::kString: return tensor_proto::kStringData;
    default: return tensor_proto::kInt32Data;
  }
}

/// The bytes that an entry of a typed field fills; 0 where it holds one element of 6 bits.
size_t entry_size(DType dtype) {
  const int bits = bit_width(dtype);
  if (dtype == DType::kC64 || dtype == DType::kC128) return bits / 16;
  return bits == 6 ? 0 : std::max(bits / 8, 1);
}

[[noreturn]] void refuse_count(const Tensor& tensor) {
  fail("it does not hold the elements of {}, no more and no fewer", to_string(tensor.type()));
}

Tensor decode_strings(std::string_view record, Tensor tensor) {
  size_t count = 0;
  for (Fields field(record); field.next();) {
    if (field.key != bytes_key(tensor_proto::kStringData)) continue;
    if (count == tensor.mutable_strings().size()) refuse_count(tensor);
    tensor.mutable_strings()[count++] = field.bytes;
  }
  if (count != tensor.mutable_strings().size()) refuse_count(tensor);
  return tensor;
}

Tensor decode_typed_data(std::string_view record, DType dtype, const Extents& extents) {
  Tensor tensor = Tensor::allocate(dtype, extents);
  if (dtype == DType::kString) return decode_strings(record, std::move(tensor));
  const uint32_t number = typed_field(dtype);
  const size_t width = entry_size(dtype);
  const std::span<std::byte> bytes = tensor.mutable_bytes();
  const size_t expected = width == 0 ? tensor.size() : bytes.size() / width;
  size_t count = 0;
  const auto add = [&](uint64_t entry) {
    if (count == expected) refuse_count(tensor);
    if (dtype == DType::kBool) entry = entry != 0 ? 1 : 0;
    if (width == 0) {
      tensor.set_code(static_cast<int64_t>(count++), entry);
    } else {
      std::memcpy(&bytes[width * count++], &entry, width);
    }
  };
  for (Fields field(record); field.next();) {
    if (field.key >> 3U != number) continue;
    if (field.key != bytes_key(number)) {
      add(field.number);
    } else if (number != tensor_proto::kFloatData && number != tensor_proto::kDoubleData) {
      for_each_varint(field.bytes, add);
    } else {
      if (field.bytes.size() % width != 0 || field.bytes.size() / width > expected - count) refuse_count(tensor);
      field.bytes.copy(reinterpret_cast<char*>(bytes.subspan(width * count).data()), field.bytes.size());
      count += field.bytes.size() / width;
    }
  }
  if (count != expected) refuse_count(tensor);
  return tensor;
}

/// A tensor without elements, to ask for sizes.
Tensor outline(DType dtype, const Extents& extents) { return Tensor::deferred(dtype, extents, nullptr); }

uint64_t parse_size(std::string_view text, std::string_view what) {
  uint64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("its external data has the {} '{}'", what, printable(text));
  }
  return size;
}

void append_integers(const Fields& field, std::vector<int64_t>& integers) {
  if (field.key != bytes_key(field.key >> 3U)) return integers.push_back(field.integer());
  for_each_varint(field.bytes, [&integers](uint64_t number) { integers.push_back(static_cast<int64_t>(number)); });
}

Tensor scatter(const Tensor& values, const Tensor& indices, const Extents& extents) {
  Tensor dense = Tensor::allocate(values.dtype(), extents);
  std::ranges::fill(dense.mutable_bytes(), std::byte{0});
  const int64_t per_value = indices.rank() == 2 ? std::ssize(extents) : 1;
  if (indices.size() != values.size() * per_value) fail("a sparse tensor has the wrong number of indices");
  for (int64_t i = 0; i < values.size(); ++i) {
    int64_t place = 0;
    for (int64_t axis = 0; axis < per_value; ++axis) {
      const int64_t limit = indices.rank() == 2 ? extents[axis] : dense.size();
      const int64_t index = indices.integer(i * per_value + axis);
      if (index < 0 || index >= limit) fail("a sparse tensor has an index out of range");
      place = place * limit + index;
    }
    if (values.dtype() == DType::kString) {
      dense.mutable_strings()[place] = values.strings()[i];
    } else {
      dense.set_code(place, values.code(i));
    }
  }
  return dense;
}

Dim read_dim(std::string_view record) {
  Dim dim;
  for (Fields field(record); field.next();) {
    if (field.key == type_proto::kDimValue) {
      dim = field.integer() >= 0 ? Dim(field.integer()) : Dim();
    } else if (field.key == type_proto::kDimParam) {
      dim = std::ranges::count(kPlaceholders, field.bytes) > 0 ? Dim() : Dim::symbol(field.bytes);
    }
  }
  return dim;
}

Type read_tensor_type(std::string_view record, Type::Kind kind) {
  Type type{.kind = kind};
  for (Fields field(record); field.next();) {
    if (field.key == type_proto::kDType) type.dtype = dtype_from_number(field.integer());
    if (field.key != type_proto::kShape) continue;
    if (!type.shape) type.shape.emplace();
    for (Fields dim(field.bytes); dim.next();) {
      if (dim.key == type_proto::kDim) type.shape->push_back(read_dim(dim.bytes));
    }
  }
  return type;
}

Type read_nested_type(std::string_view record, int depth) {
  if (depth > kDeepestType) fail("a type is nested more than {} deep", kDeepestType);
  Type type;
  for (Fields field(record); field.next();) {
    const auto container = [&](Type::Kind kind, Key element) {
      return Type::container(kind, read_nested_type(bytes_field(field.bytes, element), depth + 1));
    };
    switch (field.key) {
      case type_proto::kTensor: type = read_tensor_type(field.bytes, Type::Kind::kTensor); break;
      case type_proto::kSparseTensor: type = read_tensor_type(field.bytes, Type::Kind::kSparseTensor); break;
      case type_proto::kSequence: type = container(Type::Kind::kSequence, type_proto::kElement); break;
      case type_proto::kOptional: type = container(Type::Kind::kOptional, type_proto::kElement); break;
      case type_proto::kOpaque: type = Type{.kind = Type::Kind::kOpaque}; break;
      case type_proto::kMap:
        type = container(Type::Kind::kMap, type_proto::kMapValue);
        type.dtype = dtype_from_number(integer_field(field.bytes, type_proto::kDType));
        break;
      default: break;
    }
  }
  return type;
}

std::vector<double> read_floats(std::string_view record) {
  std::vector<double> floats;
  for (Fields field(record); field.next();) {
    if (field.key == attribute_proto::kFloats)
      floats.push_back(std::bit_cast<float>(static_cast<uint32_t>(field.number)));
    if (field.key != attribute_proto::kPackedFloats) continue;
    if (field.bytes.size() % sizeof(float) != 0) throw protozero::invalid_length_exception();
    for (size_t at = 0; at < field.bytes.size(); at += sizeof(float)) {
      float number = 0;
      std::memcpy(&number, &field.bytes[at], sizeof(float));
      floats.push_back(number);
    }
  }
  return floats;
}

}  // namespace

TensorRecord::TensorRecord(std::string_view message) : record(message) {
  std::optional<std::string_view> raw_data;
  std::string_view packed;
  uint32_t packed_number = 0;
  int float_fields = 0;
  for (Fields field(record); field.next();) {
    switch (field.key) {
      case tensor_proto::kDims:
      case tensor_proto::kPackedDims: append_integers(field, extents); break;
      case tensor_proto::kDataType: dtype = dtype_from_number(field.integer()); break;
      case tensor_proto::kSegment: is_segment = true; break;
      case tensor_proto::kName: name = field.bytes; break;
      case tensor_proto::kRawData: raw_data = field.bytes; break;
      case tensor_proto::kDataLocation: is_external = field.number == tensor_proto::kExternal; break;
      case bytes_key(tensor_proto::kFloatData):
      case bytes_key(tensor_proto::kDoubleData):
        packed = field.bytes;
        packed_number = field.key >> 3U;
        [[fallthrough]];
      case fixed32_key(tensor_proto::kFloatData):
      case fixed64_key(tensor_proto::kDoubleData): ++float_fields; break;
      case tensor_proto::kExternalData: {
        const std::string_view key = bytes_field(field.bytes, entry_proto::kKey);
        const std::string_view value = bytes_field(field.bytes, entry_proto::kValue);
        if (key == "location") location = value;
        if (key == "offset") offset = value;
        if (key == "length") length = value;
        break;
      }
      default: break;
    }
  }
  if (is_external || dtype == DType::kString) return;
  if (float_fields == 1 && packed_number == typed_field(dtype)) plain_data = packed;
  if (raw_data && !(raw_data->empty() && plain_data)) plain_data = raw_data;
}

FileRange TensorRecord::external_range(const FileState& state) const {
  FileRange range{state.data_files.at(location), offset.empty() ? 0 : parse_size(offset, "offset"), 0};
  const uint64_t available = range.file->contents().size();
  if (!length.empty()) {
    range.size = parse_size(length, "length");
  } else if (bit_width(dtype) > 0 && !is_segment) {
    range.size = outline(dtype, extents).byte_size();
  } else {
    range.size = available - std::min(range.offset, available);
  }
  if (range.offset > available || range.size > available - range.offset) {
    fail("its external data is {} bytes at offset {}, but '{}' has only {}", range.size, range.offset,
         printable(location), available);
  }
  return range;
}

Tensor TensorRecord::tensor(const FileState& state) const {
  if (dtype == DType::kUnknown || is_segment) return {};
  if (is_external) {
    if (dtype == DType::kString) fail("strings cannot be external data");
    return Tensor::in_file(dtype, extents, external_range(state));
  }
  if (plain_data) {
    if (std::optional<FileRange> range = state.range_of(*plain_data)) {
      return Tensor::in_file(dtype, extents, std::move(*range));
    }
    const std::span<const std::byte> bytes = std::as_bytes(std::span(*plain_data));
    if (bytes.size() <= kSmallRecord || bytes.size() != outline(dtype, extents).byte_size()) {
      return Tensor::copy_of(dtype, extents, bytes);
    }
    return Tensor::deferred(dtype, extents, [owner = state.owner, type = dtype, shape = extents, bytes] {
      return Tensor::copy_of(type, shape, bytes);
    });
  }
  // A byte holds at most four elements, so a small record cannot claim much memory.
  if (const Tensor claimed = outline(dtype, extents); static_cast<uint64_t>(claimed.size()) / 4 > record.size()) {
    refuse_count(claimed);
  }
  if (record.size() <= kSmallRecord || dtype == DType::kString) return decode_typed_data(record, dtype, extents);
  const std::string where = state.file ? printable(state.file->path()) + ": " : "";
  return Tensor::deferred(dtype, extents, [owner = state.owner, where, self = *this] {
    try {
      return decode_typed_data(self.record, self.dtype, self.extents);
    } catch (const Error& error) {
      fail("{}tensor '{}': {}", where, printable(self.name), error.what());
    } catch (const protozero::exception&) {
      fail("{}tensor '{}': its elements are damaged", where, printable(self.name));
    }
  });
}

Tensor dense_view(std::string_view sparse_record, const FileState& state) {
  Extents extents;
  for (Fields field(sparse_record); field.next();) {
    if (field.key == sparse_proto::kDims || field.key == sparse_proto::kPackedDims) append_integers(field, extents);
  }
  const Tensor values = TensorRecord(bytes_field(sparse_record, sparse_proto::kValues)).tensor(state);
  const Tensor indices = TensorRecord(bytes_field(sparse_record, sparse_proto::kIndices)).tensor(state);
  if (!values || !indices) return {};
  return Tensor::deferred(values.dtype(), extents, [=] { return scatter(values.loaded(), indices.loaded(), extents); });
}

Type read_type(std::string_view record) { return read_nested_type(record, 0); }

AttributeRecord::AttributeRecord(std::string_view record) {
  using Code = AttributeCode;
  uint64_t code = 0;
  std::string_view reference;
  std::string_view text;
  std::string_view tensor_record;
  int64_t integer = 0;
  float real = 0;
  std::vector<int64_t> integers;
  for (Fields field(record); field.next();) {
    switch (field.key) {
      case attribute_proto::kName: name = field.bytes; break;
      case attribute_proto::kType: code = field.number; break;
      case attribute_proto::kReference: reference = field.bytes; break;
      case attribute_proto::kInt: integer = field.integer(); break;
      case attribute_proto::kFloat: real = std::bit_cast<float>(static_cast<uint32_t>(field.number)); break;
      case attribute_proto::kString: text = field.bytes; break;
      case attribute_proto::kTensor: tensor_record = field.bytes; break;
      case attribute_proto::kGraph:
      case attribute_proto::kGraphs: graphs.push_back(field.bytes); break;
      case attribute_proto::kInts:
      case attribute_proto::kPackedInts: append_integers(field, integers); break;
      default: break;
    }
  }
  if (!reference.empty()) {
    value = AttributeReference{std::string(reference)};
    graphs.clear();
    return;
  }
  switch (code <= UINT8_MAX ? static_cast<Code>(code) : Code::kUndefined) {
    case Code::kInt: value = integer; break;
    case Code::kFloat: value = static_cast<double>(real); break;
    case Code::kString: value = std::string(text); break;
    case Code::kInts: value = std::move(integers); break;
    case Code::kFloats: value = read_floats(record); break;
    case Code::kTensor: tensor = tensor_record; break;
    case Code::kTypeProto: value = read_type(bytes_field(record, attribute_proto::kTypeProto)); break;
    case Code::kStrings: {
      const std::vector<std::string_view> all = repeated_field(record, attribute_proto::kStrings);
      value = std::vector<std::string>(all.begin(), all.end());
      break;
    }
    default: break;
  }
}

}  // namespace regraft::onnx
