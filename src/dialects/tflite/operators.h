#pragma once

#include <string>
#include <string_view>

#include "dialects/tflite/schema.h"
#include "ir/graph.h"

// How the dialect's operators relate to the file's.

namespace regraft::tfl {

/// Gives a value a second name. A file spells it as a RESHAPE.
inline constexpr std::string_view kIdentity = "IDENTITY";

/// An opaque attribute of a node that only its record in the file describes, so that text cannot hold it.
inline constexpr std::string_view kRecord = "record";

/// Stand for a tensor that nothing computes and that is no constant: the state of an LSTM, and what only the
/// file's record describes, such as sparse weights. They take no operand, and a file has no operator for them.
inline constexpr std::string_view kVariable = "VARIABLE";
inline constexpr std::string_view kStoredTensor = "STORED_TENSOR";

/// "intermediate0" and so on are attributes that hold the types of an operator's inner tensors.
inline constexpr std::string_view kIntermediate = "intermediate";

/// The operator must exist.
const Op& op_named(std::string_view name);
bool is_op(const Node& node, std::string_view name);

/// Null for the dialect's own operators and for those of other domains.
const Builtin* builtin_of(const Op& op);

/// Gives the attribute the form that its operator has for it, or says why it does not fit.
std::optional<std::string> attribute_problem(const Op& op, Attribute& attribute);

/// A constant for an operand that holds sizes.
Value& add_sizes(Graph& graph, std::span<const int64_t> sizes);

}  // namespace regraft::tfl
