#include "dialects/tflite/table_writer.h"

#include <flatbuffers/flatbuffer_builder.h>

#include <bit>

#include "support/error.h"

namespace regraft::tfl {
namespace {

/// What the schema asks of buffers. Kernels read structures straight from custom options too.
constexpr size_t kByteVectorAlignment = 16;

void require_fit(const Field& field, int64_t value) {
  if (field.width() == sizeof(int64_t)) return;
  const size_t bits = field.kind == FieldKind::kBool ? 1 : 8 * field.width();
  const bool is_signed = field.kind == FieldKind::kInt8 || field.kind == FieldKind::kInt32;
  const int64_t lowest = is_signed ? -(int64_t{1} << (bits - 1)) : 0;
  if (value < lowest || value >= lowest + (int64_t{1} << bits)) fail("'{}' cannot hold {}", field.name, value);
}

}  // namespace

FlatWriter::FlatWriter() : builder_(std::make_unique<flatbuffers::FlatBufferBuilder>()) {}
FlatWriter::~FlatWriter() = default;

uint64_t FlatWriter::size() const { return builder_->GetSize(); }

std::string FlatWriter::finish(TableOffset root) {
  builder_->Finish(flatbuffers::Offset<void>(root), kFileIdentifier.data());
  return {reinterpret_cast<const char*>(builder_->GetBufferPointer()), builder_->GetSize()};
}

TableWriter::TableWriter(FlatWriter& out, const Table& base)
    : out_(out), base_(base), slots_(base.schema()->fields().size()) {
  if (const std::optional<std::string> unknown = base.unknown_field()) {
    fail("a change would lose {}, which is newer than this release of regraft", *unknown);
  }
}

void TableWriter::set_integer(std::string_view field, int64_t value) {
  require_fit(spec(field), value);
  slot(field) = {value == spec(field).default_value ? Slot::kAbsent : Slot::kBits, static_cast<uint64_t>(value)};
}

void TableWriter::set_number(std::string_view field, double value) {
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  const bool is_default = bits == std::bit_cast<uint32_t>(static_cast<float>(spec(field).default_value));
  slot(field) = {is_default ? Slot::kAbsent : Slot::kBits, bits};
}

void TableWriter::set_bytes(std::string_view field, std::string_view bytes) {
  flatbuffers::FlatBufferBuilder& builder = *out_.builder_;
  if (out_.size() + bytes.size() > kLargestFlatBuffer / 2) fail("'{}' takes the model's tables past 1 GB", field);
  const char* data = bytes.empty() ? "" : bytes.data();
  if (spec(field).kind == FieldKind::kString) {
    slot(field) = {Slot::kOffset, builder.CreateString(data, bytes.size()).o};
    return;
  }
  const size_t width = spec(field).width();
  if (spec(field).kind == FieldKind::kUint8) builder.ForceVectorAlignment(bytes.size(), 1, kByteVectorAlignment);
  builder.StartVector(bytes.size() / width, width);
  builder.PushBytes(reinterpret_cast<const uint8_t*>(data), bytes.size());
  slot(field) = {Slot::kOffset, builder.EndVector(bytes.size() / width)};
}

void TableWriter::set_integers(std::string_view field, std::span<const int64_t> values) {
  const Field& vector = spec(field);
  std::string bytes;
  for (const int64_t& value : values) {
    require_fit(vector, value);
    bytes.append(reinterpret_cast<const char*>(&value), vector.width());
  }
  set_bytes(field, bytes);
}

void TableWriter::set_numbers(std::string_view field, std::span<const float> values) {
  set_bytes(field, {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

void TableWriter::set_table(std::string_view field, TableOffset table) { slot(field) = {Slot::kOffset, table}; }

void TableWriter::set_tables(std::string_view field, std::span<const TableOffset> tables) {
  const std::vector<flatbuffers::Offset<void>> offsets(tables.begin(), tables.end());
  slot(field) = {Slot::kOffset, out_.builder_->CreateVector(offsets).o};
}

void TableWriter::clear(std::string_view field) { slot(field) = {Slot::kAbsent}; }

void TableWriter::reserve(std::string_view field) { slot(field) = {Slot::kBits}; }

void TableWriter::copy_from_base(const Field& field) {
  if (field.kind == FieldKind::kDeprecated || !base_.has(field.name)) return;
  if (field.is_inline()) {
    Slot& copy = slot(field.name) = {Slot::kBits};
    std::memcpy(&copy.value, base_.address(field.name), field.width());
  } else if (field.kind <= FieldKind::kString) {
    set_bytes(field.name, base_.bytes(field.name));
  } else if (field.is_vector) {
    std::vector<TableOffset> copies;
    for (const Table& table : base_.tables(field.name)) copies.push_back(TableWriter(out_, table).finish());
    set_tables(field.name, copies);
  } else if (const Table table = base_.table(field.name)) {
    set_table(field.name, TableWriter(out_, table).finish());
  }
}

TableOffset TableWriter::finish() {
  const std::span<const Field> fields = base_.schema()->fields();
  for (size_t id = 0; base_ && id < fields.size(); ++id) {
    if (slots_[id].state == Slot::kFromBase) copy_from_base(fields[id]);
  }
  flatbuffers::FlatBufferBuilder& builder = *out_.builder_;
  const flatbuffers::uoffset_t start = builder.StartTable();
  // The widest go first, so that nothing needs padding.
  for (const size_t width : {8, 4, 2, 1}) {
    for (size_t id = 0; id < fields.size(); ++id) {
      const auto [state, value] = slots_[id];
      if (state < Slot::kBits || (fields[id].is_inline() ? fields[id].width() : sizeof(TableOffset)) != width) continue;
      const flatbuffers::voffset_t place = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(id));
      if (state == Slot::kOffset) {
        builder.AddOffset(place, flatbuffers::Offset<void>(static_cast<TableOffset>(value)));
        continue;
      }
      builder.Align(width);
      builder.PushBytes(reinterpret_cast<const uint8_t*>(&value), width);
      builder.TrackField(place, builder.GetSize());
    }
  }
  return builder.EndTable(start);
}

}  // namespace regraft::tfl
