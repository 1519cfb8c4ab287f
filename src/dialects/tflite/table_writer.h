#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/tflite/table.h"

namespace flatbuffers {
class FlatBufferBuilder;
}

namespace regraft::tfl {

/// Where a finished table lies in its `FlatWriter`.
using TableOffset = uint32_t;

/// A FlatBuffer in the making.
class FlatWriter {
 public:
  FlatWriter();
  FlatWriter(const FlatWriter&) = delete;
  FlatWriter& operator=(const FlatWriter&) = delete;
  ~FlatWriter();

  uint64_t size() const;
  std::string finish(TableOffset root);

 private:
  friend class TableWriter;
  std::unique_ptr<flatbuffers::FlatBufferBuilder> builder_;
};

/// Writes a table that has the fields of `base`, at any depth, but for those that are set or cleared.
/// Throws an `Error` that names a field which the schema lacks, or which cannot hold its value.
class TableWriter {
 public:
  TableWriter(FlatWriter& out, const Table& base);
  TableWriter(FlatWriter& out, std::string_view schema) : TableWriter(out, Table(table_schema(schema))) {}

  void set_integer(std::string_view field, int64_t value);
  void set_number(std::string_view field, double value);
  void set_bytes(std::string_view field, std::string_view bytes);
  void set_integers(std::string_view field, std::span<const int64_t> values);
  void set_numbers(std::string_view field, std::span<const float> values);

  /// Of a union, also set the field that says which member this is.
  void set_table(std::string_view field, TableOffset table);
  void set_tables(std::string_view field, std::span<const TableOffset> tables);
  void clear(std::string_view field);

  /// Gives the field room, to be filled in once the FlatBuffer is finished.
  void reserve(std::string_view field);

  TableOffset finish();

 private:
  struct Slot {
    enum State : uint8_t { kFromBase, kAbsent, kBits, kOffset };
    State state = kFromBase;
    uint64_t value = 0;
  };

  const Field& spec(std::string_view field) const { return base_.schema()->fields()[base_.schema()->id(field)]; }
  Slot& slot(std::string_view field) { return slots_[base_.schema()->id(field)]; }
  void copy_from_base(const Field& field);

  FlatWriter& out_;
  Table base_;
  std::vector<Slot> slots_;
};

}  // namespace regraft::tfl
