#pragma once

#include <optional>
#include <vector>

#include "dialects/tf/schema.h"
#include "ir/graph.h"

// How a node's operands and results relate to its attributes.

namespace regraft::tf {

/// Null unless the `tf` dialect describes the operator.
const Schema* schema_of(const Op& op);

/// The argument that each of `count` operands belongs to. Nothing if the operator cannot take that many.
/// Runs share the operands evenly unless the attributes of `node`, which may be null, say otherwise.
std::optional<std::vector<const Argument*>> operand_arguments(const Schema& schema, size_t count, const Node* node);

/// The value that the node's operands, or the number of its results, give an attribute such as `T` or `N`.
std::optional<AttributeValue> implied_attribute(const Node& node, const AttributeSchema& attribute);

/// The types of the results that the node's attributes call for, without shapes. Nothing if they do not
/// tell how many there are, or if there are more than `most`.
std::optional<std::vector<Type>> result_types(const Node& node, size_t most);

}  // namespace regraft::tf
