#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/tensor.h"

namespace regraft {

class Graph;

/// In a function's body: the value of the caller's attribute `name`.
struct AttributeReference {
  std::string name;
};

/// A value that only the format's writer understands, through `Attribute::source`.
struct OpaqueAttribute {};

using AttributeValue =
    std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>, std::vector<std::string>,
                 Tensor, Graph*, Type, AttributeReference, OpaqueAttribute>;

/// The alternatives of `AttributeValue`, in its order.
enum class AttributeKind : uint8_t {
  kInt,
  kFloat,
  kString,
  kInts,
  kFloats,
  kStrings,
  kTensor,
  kGraph,
  kType,
  kReference,
  kOpaque,
};

inline AttributeKind kind_of(const AttributeValue& value) { return static_cast<AttributeKind>(value.index()); }

/// Whether the two are known to be interchangeable. Floats compare by their bits; graphs and opaque values never are.
bool identical(const AttributeValue& a, const AttributeValue& b);

struct Attribute {
  std::string name;
  AttributeValue value;

  /// The file's record of it. Whoever changes `value` clears this.
  std::string_view source = {};
};

}  // namespace regraft
