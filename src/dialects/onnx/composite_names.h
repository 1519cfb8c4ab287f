#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "dialects/onnx/wire.h"
#include "ir/composite.h"

// ONNX Runtime loses the overload of a call that stands in a function, as those of composites do in a region.
// So a file has a composite's overload in its name, as in "conv__2".

namespace regraft::onnx {

inline bool has_overload_in_name(const Function* function) {
  return function != nullptr && !function->overload.empty() && is_composite(function) &&
         bytes_field(function->body->source, function_proto::kOverload).empty();
}

/// The name that a file has for `op`, which stands for `function` unless that is null.
inline std::string name_in_file(const Op& op, const Function* function) {
  if (!has_overload_in_name(function)) return op.name;
  return op.name + std::string(kOverloadSeparator) + std::string(function->overload);
}

struct CompositeName {
  std::string_view name;
  std::string_view overload;
};

/// The parts of a name that ends in an overload.
inline std::optional<CompositeName> split_composite_name(std::string_view name) {
  const size_t at = name.rfind(kOverloadSeparator);
  if (at == std::string_view::npos || at + kOverloadSeparator.size() == name.size()) return std::nullopt;
  return CompositeName{name.substr(0, at), name.substr(at + kOverloadSeparator.size())};
}

}  // namespace regraft::onnx
