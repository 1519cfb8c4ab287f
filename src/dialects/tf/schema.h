#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "ir/attribute.h"

// The generated table of TensorFlow's operators.

namespace regraft::tf {

/// What a file holds in an attribute. A list of dtypes is a list of `DType` numbers in the IR.
enum class Form : uint8_t {
  kString,
  kInt,
  kFloat,
  kBool,
  kDType,
  kShape,
  kTensor,
  kStrings,
  kInts,
  kFloats,
  kBools,
  kDTypes,
  kOther,
};

AttributeKind kind_of(Form form);

/// An operand or a result, or a run of them. `dtype`, `count` and `dtypes` are places among the attributes, or -1.
struct Argument {
  /// TensorFlow's number of its dtype, or 0 if an attribute gives that.
  uint8_t dtype_code;
  int8_t dtype;
  int8_t count;
  int8_t dtypes;

  /// Of a result, where the operator has several: a function's body reads it by this name.
  const char* name;

  bool is_run() const { return count >= 0 || dtypes >= 0; }
};

struct AttributeSchema {
  std::string_view name;
  Form form;

  /// One bit for each of TensorFlow's dtype numbers that it may have; 0 if any will do.
  uint64_t allowed;

  /// An AttrValue; empty if there is no default.
  std::string_view default_record;

  bool allows(DType dtype) const;
};

struct Schema {
  /// Consecutive rows of one of the table's arrays.
  struct Run {
    uint16_t first;
    uint16_t count;
  };

  std::string_view name;
  Run operand_rows;
  Run result_rows;
  Run attribute_rows;
  bool is_stateful;

  std::span<const Argument> operands() const;
  std::span<const Argument> results() const;
  std::span<const AttributeSchema> attributes() const;
  const AttributeSchema* find_attribute(std::string_view attribute) const;
};

/// Sorted by name.
std::span<const Schema> operator_table();
const Schema* find_schema(std::string_view name);

}  // namespace regraft::tf
