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

/// Gives a node from a file its results, named "x", "x:1" and so on, with their declared dtypes. It gets `otherwise`
/// results if its attributes do not tell. Takes their cost from `room`, and throws an `Error` if that is too little.
void add_results(Node& node, size_t otherwise, size_t& room);

/// Where the results start that a function's body knows by this name.
std::optional<int64_t> first_port(const Node& node, std::string_view name);

}  // namespace regraft::tf
