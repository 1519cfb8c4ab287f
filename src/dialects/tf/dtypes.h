#pragma once

#include <cstdint>
#include <optional>

#include "ir/type.h"

namespace regraft::tf {

/// How TensorFlow stores a dtype.
struct Encoding {
  DType dtype;
  uint32_t code;

  /// The number of the TensorProto field that lists such elements.
  uint32_t list_field;
};

/// Null if TensorFlow has no such dtype.
const Encoding* encoding_of(DType dtype);

/// A tensor type without a shape, or an opaque type for a resource. Nothing for what the IR lacks, such as qint8.
std::optional<Type> type_of_code(uint64_t code);
std::optional<uint32_t> code_of_type(const Type& type);

}  // namespace regraft::tf
