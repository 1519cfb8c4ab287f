#include "dialects/tflite/tensors.h"

#include <algorithm>

#include "support/error.h"

namespace regraft::tfl {
namespace {

constexpr size_t kHighestRank = 64;

struct ElementType {
  std::string_view name;
  DType dtype;
};

constexpr ElementType kElementTypes[] = {
    {"FLOAT32", DType::kF32},   {"INT8", DType::kI8},       {"INT32", DType::kI32},       {"UINT8", DType::kU8},
    {"INT16", DType::kI16},     {"INT64", DType::kI64},     {"FLOAT16", DType::kF16},     {"BOOL", DType::kBool},
    {"STRING", DType::kString}, {"COMPLEX64", DType::kC64}, {"COMPLEX128", DType::kC128}, {"FLOAT64", DType::kF64},
    {"UINT16", DType::kU16},    {"UINT32", DType::kU32},    {"UINT64", DType::kU64},      {"INT4", DType::kI4},
    {"BFLOAT16", DType::kBF16},
};

const EnumSchema& tensor_types() {
  static const EnumSchema& kTypes = enum_schema("TensorType");
  return kTypes;
}

}  // namespace

std::optional<int64_t> tensor_type_of(DType dtype) {
  const ElementType* found = std::ranges::find(kElementTypes, dtype, &ElementType::dtype);
  return found != std::end(kElementTypes) ? tensor_types().number(found->name) : std::nullopt;
}

std::shared_ptr<const Quantization> read_quantization(const Table& tensor) {
  const Table record = tensor.table("quantization");
  Quantization quantization{record.numbers("scale"), record.integers("zero_point")};
  const size_t count = quantization.scales.size();
  if (count == 0 || record.integer("details_type") != 0) return nullptr;
  std::vector<int64_t>& zero_points = quantization.zero_points;
  if (zero_points.size() <= 1) zero_points.resize(count, zero_points.empty() ? 0 : int64_t{zero_points[0]});
  if (zero_points.size() != count) fail("it has {} scales and {} zero points", count, zero_points.size());
  if (count > 1) {
    const Extents sizes = tensor.integers("shape");
    // Early converters gave a bias the axis of its weights.
    const int64_t axis = quantization.axis = sizes.size() == 1 ? 0 : record.integer("quantized_dimension");
    if (axis < 0 || axis >= std::ssize(sizes) || sizes[axis] != static_cast<int64_t>(count)) {
      fail("it has {} scales along axis {} of {}", count, axis, to_string(shape_of(sizes)));
    }
  }
  return std::make_shared<const Quantization>(std::move(quantization));
}

Shape read_shape(const Table& tensor) {
  const Extents sizes = tensor.integers("shape");
  const Extents signature = tensor.integers("shape_signature");
  if (sizes.size() > kHighestRank) fail("its rank is {}, and the limit is {}", sizes.size(), kHighestRank);
  Shape shape(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] >= 0 && (signature.size() != sizes.size() || signature[i] >= 0)) shape[i] = sizes[i];
  }
  return shape;
}

Type read_type(const Table& tensor, bool file_marks_ranks) {
  const std::string_view name = tensor_types().member(tensor.integer("type"));
  const ElementType* found = std::ranges::find(kElementTypes, name, &ElementType::name);
  Shape shape = read_shape(tensor);
  if (found == std::end(kElementTypes)) return {.kind = Type::Kind::kOpaque};
  Type type = Type::tensor(found->dtype);
  if (!shape.empty() || !file_marks_ranks || tensor.integer("has_rank") != 0) type.shape = std::move(shape);
  type.quantization = read_quantization(tensor);
  return type;
}

Tensor read_strings(std::string_view bytes, const Extents& extents) {
  const auto word = [bytes](uint64_t index) {
    uint32_t value = 0;
    if ((index + 1) * sizeof(value) > bytes.size()) fail("its strings are cut short");
    std::memcpy(&value, bytes.data() + index * sizeof(value), sizeof(value));
    return uint64_t{value};
  };
  const uint64_t count = word(0);
  if (!element_count(shape_of(extents)).is(static_cast<int64_t>(count)) || word(count + 1) > bytes.size()) {
    fail("its {} strings do not fit its shape or its buffer", count);
  }
  Tensor tensor = Tensor::allocate(DType::kString, extents);
  for (uint64_t i = 0; i < count; ++i) {
    if (word(i + 1) > word(i + 2) || word(i + 2) > bytes.size()) fail("its string {} lies outside its buffer", i);
    tensor.mutable_strings()[i] = bytes.substr(word(i + 1), word(i + 2) - word(i + 1));
  }
  return tensor;
}

std::string stored_strings(const Tensor& strings) {
  std::string bytes;
  const auto add_word = [&bytes](uint64_t value) {
    if (value > INT32_MAX) fail("its strings take more than 2 GB");
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(int32_t));
  };
  add_word(strings.size());
  uint64_t place = (strings.size() + 2) * sizeof(int32_t);
  add_word(place);
  for (const std::string& text : strings.strings()) add_word(place += text.size());
  for (const std::string& text : strings.strings()) bytes += text;
  return bytes;
}

}  // namespace regraft::tfl
