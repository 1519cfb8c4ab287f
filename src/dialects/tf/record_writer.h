#pragma once

#include <string>
#include <string_view>

#include "dialects/common/encoder.h"
#include "dialects/tf/schema.h"
#include "ir/graph.h"

// Everything here throws an `Error` for what a NodeDef cannot hold.

namespace regraft::tf {

/// Adds an entry to a NodeDef's attributes.
void add_attribute(Encoder& out, std::string_view name, const AttributeValue& value, Form form);
void add_attribute(Encoder& out, const Op& op, const Attribute& attribute);

/// Adds the attributes that the node lacks and its operands imply, such as `T`.
void add_implied_attributes(Encoder& out, const Node& node);

/// A NodeDef without a name, with an empty input for each operand and with every attribute that has no default.
std::string write_node_def(const Node& node);

}  // namespace regraft::tf
