#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dialects/tflite/schema.h"

namespace regraft::tfl {

/// A FlatBuffer cannot reach further; a larger file keeps its buffers behind it.
inline constexpr uint64_t kLargestFlatBuffer = (uint64_t{1} << 31U) - 2;

/// Tables may share their parts, so that a small file could take for ever to read. This counts what is read.
class ReadingBudget {
 public:
  explicit ReadingBudget(uint64_t file_size) : left_(file_size * kMostSharing) {}

  /// Throws an `Error` once it is spent.
  void spend(uint64_t bytes);

 private:
  static constexpr uint64_t kMostSharing = 16;
  uint64_t left_;
};

inline constexpr std::string_view kFileIdentifier = "TFL3";

/// A table of a verified FlatBuffer, read in place by the names of its fields. A null table has every
/// field absent, and an absent field reads as its default, as empty or as null.
class Table {
 public:
  Table() = default;
  explicit Table(const TableSchema& schema, const char* start = nullptr) : schema_(&schema), start_(start) {}

  /// The Model at the root of `contents`. Throws an `Error` that says where it is damaged.
  static Table verified_root(std::string_view contents);
  static Table trusted_root(std::string_view contents);

  explicit operator bool() const { return start_ != nullptr; }

  /// Null for a union that holds nothing, or a member that the schema lacks.
  const TableSchema* schema() const { return schema_; }

  /// What stands for the table in a `source`: it starts where the table does.
  std::string_view record() const { return {start_, start_ != nullptr ? sizeof(int32_t) : 0}; }

  /// Where the field lies, or null.
  const char* address(std::string_view field) const;
  bool has(std::string_view field) const { return address(field) != nullptr; }

  int64_t integer(std::string_view field) const;
  double number(std::string_view field) const;

  /// The text of a string, or the elements of a vector as they are stored.
  std::string_view bytes(std::string_view field) const;
  std::vector<int64_t> integers(std::string_view field) const;
  std::vector<float> numbers(std::string_view field) const;

  /// Also the member of a union.
  Table table(std::string_view field) const;
  std::vector<Table> tables(std::string_view field) const;

  /// Names a field of its own that a newer schema has added, as in "field 7 of Conv2DOptions".
  std::optional<std::string> unknown_field() const;

 private:
  const Field& spec(std::string_view field) const { return schema_->fields()[schema_->id(field)]; }

  const TableSchema* schema_ = nullptr;
  const char* start_ = nullptr;
};

}  // namespace regraft::tfl
