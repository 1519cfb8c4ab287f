#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "dialects/tf/schema.h"
#include "ir/op.h"

// Everything here throws an `Error` for bad contents, and a `protozero::exception` where the bytes are no message.
// Results point into the records. `file` is where those lie, or null; weights then stay in it.

namespace regraft::tf {

struct NodeDef {
  std::string_view name;
  const Op* op = nullptr;
  std::vector<std::string_view> inputs;

  /// Without those whose names start with an underscore, which are hints to a runtime.
  std::vector<Attribute> attributes;
};

NodeDef read_node_def(std::string_view record, const std::shared_ptr<const MappedFile>& file = nullptr);

/// From an AttrValue. `spec` may be null; it tells the kind of an empty list.
AttributeValue read_attribute_value(std::string_view record, const AttributeSchema* spec,
                                    const std::shared_ptr<const MappedFile>& file);

/// One of a node's inputs: "name", "name:1" or "^name".
struct Endpoint {
  static constexpr int64_t kControl = -1;

  std::string_view node;
  int64_t port = 0;

  static Endpoint parse(std::string_view text);
  bool operator==(const Endpoint&) const = default;
};

}  // namespace regraft::tf
