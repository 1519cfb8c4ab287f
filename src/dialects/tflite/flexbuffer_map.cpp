#include "dialects/tflite/flexbuffer_map.h"

// With a locale of its own, FlatBuffers would be more than headers.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace regraft::tfl {
namespace {

class MapReader {
 public:
  explicit MapReader(size_t size) : budget_(size) {}

  /// Entries may share their bytes, but must not add up to more than there are.
  bool spend(size_t size) {
    is_overdrawn_ |= size > budget_;
    budget_ -= std::min(size, budget_);
    return !is_overdrawn_;
  }

  std::optional<AttributeValue> read(const flexbuffers::Reference& value) {
    switch (value.GetType()) {
      case flexbuffers::FBT_BOOL:
      case flexbuffers::FBT_INT: return value.AsInt64();
      case flexbuffers::FBT_UINT: return value.AsInt64() >= 0 ? std::optional(value.AsInt64()) : std::nullopt;
      case flexbuffers::FBT_FLOAT: return value.AsDouble();
      case flexbuffers::FBT_STRING: return read_string(value);
      case flexbuffers::FBT_VECTOR_INT: return read_list(value.AsTypedVector(), &flexbuffers::Reference::AsInt64);
      case flexbuffers::FBT_VECTOR_FLOAT: return read_list(value.AsTypedVector(), &flexbuffers::Reference::AsDouble);
      case flexbuffers::FBT_VECTOR: return read_strings(value.AsVector());
      default: return std::nullopt;
    }
  }

 private:
  std::optional<std::string> read_string(const flexbuffers::Reference& value) {
    if (!value.IsString() || !spend(value.AsString().size() + 1)) return std::nullopt;
    return value.AsString().str();
  }

  template <typename T>
  std::optional<AttributeValue> read_list(const flexbuffers::TypedVector& list,
                                          T (flexbuffers::Reference::*get)() const) {
    if (!spend(list.size())) return std::nullopt;
    std::vector<T> items(list.size());
    for (size_t i = 0; i < items.size(); ++i) items[i] = (list[i].*get)();
    return items;
  }

  std::optional<AttributeValue> read_strings(const flexbuffers::Vector& list) {
    std::vector<std::string> items;
    for (size_t i = 0; i < list.size(); ++i) {
      std::optional<std::string> item = read_string(list[i]);
      if (!item) return std::nullopt;
      items.push_back(*std::move(item));
    }
    return items;
  }

  size_t budget_;
  bool is_overdrawn_ = false;
};

void write_value(flexbuffers::Builder& builder, const Attribute& attribute) {
  const AttributeValue& value = attribute.value;
  if (const auto* integer = std::get_if<int64_t>(&value)) return builder.Int(*integer);
  if (const auto* number = std::get_if<double>(&value)) return builder.Double(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return void(builder.String(*text));
  // Only this call gives an empty list the type of its elements.
  if (const auto* numbers = std::get_if<std::vector<double>>(&value)) return builder.Vector(*numbers);
  const auto* integers = std::get_if<std::vector<int64_t>>(&value);
  const auto* texts = std::get_if<std::vector<std::string>>(&value);
  if (integers != nullptr && integers->empty()) return builder.Vector(*integers);
  const size_t start = builder.StartVector();
  if (integers != nullptr) {
    for (const int64_t item : *integers) builder.Int(item);
  } else if (texts != nullptr) {
    for (const std::string& item : *texts) builder.String(item);
  } else {
    fail("its attribute '{}' is no number, string or list", printable(attribute.name));
  }
  builder.EndVector(start, integers != nullptr, false);
}

}  // namespace

std::optional<std::vector<Attribute>> read_map(std::string_view bytes) {
  constexpr size_t kLargestMap = size_t{1} << 20U;
  if (bytes.size() > kLargestMap) return std::nullopt;
  // The copy is aligned, and ends any key that lacks its last byte.
  const std::string copy(bytes);
  const auto* data = reinterpret_cast<const uint8_t*>(copy.data());
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(data, copy.size(), &visited)) return std::nullopt;
  const flexbuffers::Reference root = flexbuffers::GetRoot(data, copy.size());
  if (!root.IsMap() || root.AsMap().Keys().size() != root.AsMap().size()) return std::nullopt;
  std::vector<Attribute> attributes;
  MapReader reader(copy.size());
  for (size_t i = 0; i < root.AsMap().size(); ++i) {
    const char* key = root.AsMap().Keys()[i].AsKey();
    if (key < copy.data() || key >= copy.data() + copy.size()) return std::nullopt;
    std::optional<AttributeValue> value = reader.read(root.AsMap().Values()[i]);
    if (!value || !reader.spend(std::strlen(key)) || (i > 0 && attributes.back().name >= key)) return std::nullopt;
    attributes.push_back({key, *std::move(value)});
  }
  return attributes;
}

std::string write_map(std::span<const Attribute> attributes) {
  flexbuffers::Builder builder;
  const size_t start = builder.StartMap();
  for (const Attribute& attribute : attributes) {
    builder.Key(attribute.name);
    write_value(builder, attribute);
  }
  builder.EndMap(start);
  builder.Finish();
  return {builder.GetBuffer().begin(), builder.GetBuffer().end()};
}

std::vector<std::string_view> read_string_vector(std::string_view bytes) {
  const std::string aligned(bytes);
  const auto* data = reinterpret_cast<const uint8_t*>(aligned.data());
  std::vector<uint8_t> visited;
  if (!flexbuffers::VerifyBuffer(data, aligned.size(), &visited)) return {};
  const flexbuffers::Reference root = flexbuffers::GetRoot(data, aligned.size());
  if (root.GetType() != flexbuffers::FBT_VECTOR) return {};
  std::vector<std::string_view> items;
  for (size_t i = 0; i < root.AsVector().size(); ++i) {
    const flexbuffers::String item = root.AsVector()[i].AsString();
    const auto start = static_cast<size_t>(item.c_str() - aligned.data());
    if (!root.AsVector()[i].IsString() || start > bytes.size() || item.size() > bytes.size() - start) return {};
    items.push_back(bytes.substr(start, item.size()));
  }
  return items;
}

std::string write_string_vector(std::span<const std::string> items) {
  flexbuffers::Builder builder;
  write_value(builder, {"", std::vector<std::string>(items.begin(), items.end())});
  builder.Finish();
  return {builder.GetBuffer().begin(), builder.GetBuffer().end()};
}

}  // namespace regraft::tfl
