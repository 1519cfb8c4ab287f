#include "dialects/tflite/table.h"

#include <flatbuffers/table.h>

#include <algorithm>
#include <cstring>

#include "support/error.h"

namespace regraft::tfl {
namespace {

constexpr uint64_t kCostOfTable = 4;

template <typename T>
T load(const char* address) {
  T value{};
  std::memcpy(&value, address, sizeof(T));
  return value;
}

const char* follow(const char* offset) { return offset + load<uint32_t>(offset); }

const flatbuffers::Table& raw(const char* start) { return *reinterpret_cast<const flatbuffers::Table*>(start); }

const char* address_of(const char* start, size_t id) {
  const auto slot = static_cast<flatbuffers::voffset_t>((id + 2) * sizeof(flatbuffers::voffset_t));
  return start != nullptr ? reinterpret_cast<const char*>(raw(start).GetAddressOf(slot)) : nullptr;
}

size_t slot_count(const char* start) {
  return std::max<size_t>(load<uint16_t>(reinterpret_cast<const char*>(raw(start).GetVTable())) / 2, 2) - 2;
}

int64_t load_integer(const char* address, FieldKind kind) {
  switch (kind) {
    case FieldKind::kBool: return load<uint8_t>(address) != 0 ? 1 : 0;
    case FieldKind::kInt8: return load<int8_t>(address);
    case FieldKind::kUint8: return load<uint8_t>(address);
    case FieldKind::kUint16: return load<uint16_t>(address);
    case FieldKind::kInt32: return load<int32_t>(address);
    case FieldKind::kUint32: return load<uint32_t>(address);
    default: return load<int64_t>(address);
  }
}

class Verification {
 public:
  explicit Verification(std::string_view contents)
      : contents_(contents),
        verifier_(bytes(contents.data()), std::min<uint64_t>(contents.size(), kLargestFlatBuffer),
                  flatbuffers::Verifier::Options{.max_tables = UINT32_MAX}),
        budget_(contents.size()) {}

  /// The table that the offset at `offset` leads to.
  void verify_table(const char* offset, const TableSchema& schema) {
    const char* start = target(offset, schema, nullptr);
    require(verifier_.VerifyTableStart(bytes(start)), start, schema, nullptr);
    budget_.spend(kCostOfTable + slot_count(start) / 8);
    for (size_t id = 0; id < schema.fields().size(); ++id) {
      if (const char* address = address_of(start, id)) verify_field(Table(schema, start), schema.fields()[id], address);
    }
    verifier_.EndTable();
  }

 private:
  static const uint8_t* bytes(const char* address) { return reinterpret_cast<const uint8_t*>(address); }
  size_t position(const char* address) const { return address - contents_.data(); }

  void require(bool holds, const char* address, const TableSchema& schema, const Field* field) const {
    if (holds) return;
    fail("it is cut short or damaged: {}{}{} at byte {} of {} cannot be read", schema.name, field != nullptr ? "." : "",
         field != nullptr ? field->name : "", position(address), contents_.size());
  }

  const char* target(const char* offset, const TableSchema& schema, const Field* field) const {
    require(verifier_.VerifyOffset(position(offset)) != 0, offset, schema, field);
    return follow(offset);
  }

  void verify_field(const Table& table, const Field& field, const char* address) {
    const TableSchema& schema = *table.schema();
    if (field.kind == FieldKind::kDeprecated) return;
    if (field.is_inline()) {
      return require(verifier_.Verify(position(address), field.width()), address, schema, &field);
    }
    const char* start = target(address, schema, &field);
    if (field.kind == FieldKind::kUnion) {
      if (const TableSchema* member = table.table(field.name).schema()) verify_table(address, *member);
    } else if (field.kind == FieldKind::kTable && !field.is_vector) {
      verify_table(address, field.table());
    } else {
      require(verifier_.VerifyVectorOrString(bytes(start), field.is_vector ? field.width() : 1), start, schema, &field);
      const std::string_view elements = table.bytes(field.name);
      if (schema.name != "Buffer") budget_.spend(elements.size());
      for (size_t at = 0; field.kind == FieldKind::kTable && at < elements.size(); at += field.width()) {
        verify_table(elements.data() + at, field.table());
      }
    }
  }

  std::string_view contents_;
  flatbuffers::Verifier verifier_;
  ReadingBudget budget_;
};

}  // namespace

void ReadingBudget::spend(uint64_t bytes) {
  if (bytes > left_) fail("the file is damaged: its tables repeat the same bytes more than {} times", kMostSharing);
  left_ -= bytes;
}

Table Table::verified_root(std::string_view contents) {
  Verification(contents).verify_table(contents.data(), table_schema("Model"));
  return trusted_root(contents);
}

Table Table::trusted_root(std::string_view contents) { return Table(table_schema("Model"), follow(contents.data())); }

const char* Table::address(std::string_view field) const {
  return start_ != nullptr ? address_of(start_, schema_->id(field)) : nullptr;
}

int64_t Table::integer(std::string_view field) const {
  const char* place = address(field);
  return place != nullptr ? load_integer(place, spec(field).kind) : spec(field).default_value;
}

double Table::number(std::string_view field) const {
  const char* place = address(field);
  return place != nullptr ? load<float>(place) : static_cast<float>(spec(field).default_value);
}

std::string_view Table::bytes(std::string_view field) const {
  const char* place = address(field);
  if (place == nullptr) return {};
  const Field& vector = spec(field);
  return {follow(place) + sizeof(uint32_t), load<uint32_t>(follow(place)) * (vector.is_vector ? vector.width() : 1)};
}

std::vector<int64_t> Table::integers(std::string_view field) const {
  const std::string_view elements = bytes(field);
  const Field& vector = spec(field);
  const size_t width = vector.width();
  std::vector<int64_t> values(elements.size() / width);
  for (size_t i = 0; i < values.size(); ++i) values[i] = load_integer(elements.data() + i * width, vector.kind);
  return values;
}

std::vector<float> Table::numbers(std::string_view field) const {
  const std::string_view elements = bytes(field);
  std::vector<float> values(elements.size() / sizeof(float));
  std::copy_n(elements.data(), elements.size(), reinterpret_cast<char*>(values.data()));
  return values;
}

Table Table::table(std::string_view field) const {
  const Field& held = spec(field);
  const char* place = address(field);
  const TableSchema* schema = held.kind == FieldKind::kTable
                                  ? &held.table()
                                  : find_table(held.enumeration()->member(integer((&held - 1)->name)));
  return schema != nullptr ? Table(*schema, place != nullptr ? follow(place) : nullptr) : Table();
}

std::vector<Table> Table::tables(std::string_view field) const {
  const std::string_view offsets = bytes(field);
  const TableSchema& schema = spec(field).table();
  std::vector<Table> all(offsets.size() / sizeof(uint32_t));
  for (size_t i = 0; i < all.size(); ++i) all[i] = Table(schema, follow(offsets.data() + i * sizeof(uint32_t)));
  return all;
}

std::optional<std::string> Table::unknown_field() const {
  if (start_ == nullptr) return std::nullopt;
  const std::span<const Field> fields = schema_->fields();
  for (size_t id = 0; id < slot_count(start_); ++id) {
    if (address_of(start_, id) == nullptr) continue;
    if (id >= fields.size()) return fmt::format("field {} of {}", id, schema_->name);
    if (fields[id].kind != FieldKind::kUnion) continue;
    const int64_t member = integer(fields[id - 1].name);
    if (member != 0 && table(fields[id].name).schema() == nullptr) {
      return fmt::format("member {} of {}", member, fields[id].enumeration()->name);
    }
  }
  return std::nullopt;
}

}  // namespace regraft::tfl
