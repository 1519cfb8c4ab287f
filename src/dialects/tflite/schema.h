#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

// What TFLite's schema says of its tables and builtin operators. The facts are in `schema_table.inc`.

namespace regraft::tfl {

struct TableSchema;

/// An enum, or a union, whose members are the names of tables.
struct EnumSchema {
  std::string_view name;
  uint16_t first;
  uint16_t count;

  /// Empty for a number that the schema lacks.
  std::string_view member(int64_t number) const;
  std::optional<int64_t> number(std::string_view member_name) const;
};

enum class FieldKind : uint8_t {
  kBool,
  kInt8,
  kUint8,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat32,
  kString,
  kTable,
  kUnion,  ///< The field before it says which member it holds.
  kDeprecated,
};

struct Field {
  std::string_view name;
  FieldKind kind;
  bool is_vector;
  int16_t target;
  int8_t default_value;

  bool is_number() const { return kind <= FieldKind::kFloat32; }

  /// Whether the table holds the value itself, and not an offset to it.
  bool is_inline() const { return is_number() && !is_vector; }

  /// The bytes of one value or element; for all but a number, of its offset.
  size_t width() const;

  /// Null unless the field holds an enum or a union.
  const EnumSchema* enumeration() const;

  /// Requires `kTable`.
  const TableSchema& table() const;
};

struct TableSchema {
  std::string_view name;
  uint16_t first;
  uint16_t count;

  /// In the order of their ids.
  std::span<const Field> fields() const;
  const Field* find(std::string_view field) const;

  /// The field must exist.
  size_t id(std::string_view field) const;
};

struct Builtin {
  std::string_view name;
  int16_t options_table;

  /// A letter for each operand, of which the last repeats: 'T' for data, 'i' for indices or sizes,
  /// 'a' for axes, 'b' for booleans and 's' for a bias, which has the dtype of the sums.
  std::string_view operands;
  int min_operands;
  int max_operands;
  int min_results;
  int max_results;

  int64_t code() const;

  /// Null if it takes none.
  const TableSchema* options() const;
};

/// In the order of their codes.
std::span<const Builtin> builtins();

/// Null if there is no such table.
const TableSchema* find_table(std::string_view name);

/// These must exist.
const TableSchema& table_schema(std::string_view name);
const EnumSchema& enum_schema(std::string_view name);

}  // namespace regraft::tfl
