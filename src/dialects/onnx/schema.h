#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

#include "ir/attribute.h"

// The generated table of ONNX's standard operators. It holds no pointers, so loading the program
// does not touch it.

namespace regraft::onnx {

inline constexpr std::string_view kDomain = "onnx";
inline constexpr int64_t kOldestOpset = 7;
inline constexpr int kUnbounded = std::numeric_limits<int>::max();

/// Consecutive rows of one of the table's arrays.
struct Rows {
  uint16_t first;
  uint16_t count;
};

/// An operand or a result.
struct Slot {
  enum Flag : uint8_t { kOptional = 1, kVariadic = 2, kTakesSequence = 4, kTakesOptional = 8 };

  /// One bit for each `DType` that a tensor here may have.
  uint32_t dtypes;

  /// Values in slots of one type variable have one type. -1 if there is no such tie.
  int8_t variable;
  uint8_t flags;

  bool has(Flag flag) const { return (flags & flag) != 0; }
  bool allows(DType dtype) const { return ((dtypes >> static_cast<unsigned>(dtype)) & 1U) != 0; }
};

enum class Presence : uint8_t { kRequired, kDefaulted, kOptional };

struct AttributeSchema {
  char name[32];
  AttributeKind kind;
  Presence presence;
  double default_number;

  /// A string, or a list with spaces between its elements.
  char default_text[24];

  std::optional<AttributeValue> default_value() const;
};

/// One version of an operator.
struct Schema {
  int32_t since;
  bool deprecated;
  int min_operands;
  int max_operands;
  int min_results;
  int max_results;
  Rows operand_rows;
  Rows result_rows;
  Rows attribute_rows;

  /// Null past the last slot, unless that is variadic.
  const Slot* operand(size_t index) const;
  const Slot* result(size_t index) const;

  std::span<const AttributeSchema> attributes() const;
  const AttributeSchema* find_attribute(std::string_view name) const;
};

struct OperatorHistory {
  char name[32];
  Rows schema_rows;

  const Schema& newest() const;

  /// The version in force, or null if the operator came later.
  const Schema* at(int64_t opset) const;
};

/// Sorted by name.
std::span<const OperatorHistory> operator_table();
int64_t newest_opset();

/// The IR version of the first release of ONNX with this opset.
int64_t ir_version_of_opset(int64_t opset);

}  // namespace regraft::onnx
