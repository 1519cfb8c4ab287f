#pragma once

#include <string>
#include <string_view>

#include "ir/op.h"

// How the text form writes what `TermReader` reads.

namespace regraft::text {

/// Whether a value of this name must be quoted although the name is plain.
bool is_reserved(std::string_view word);

std::string spell_name(std::string_view name);
std::string spell_op(const Op& op, std::string_view dialect);

/// A number or a list, without its type. Requires a rank of 0 or 1.
std::string spell_literal(const Tensor& tensor);

/// As in `f32[2] [1, 2]`.
std::string spell_constant(const Tensor& tensor, std::shared_ptr<const Quantization> quantization = nullptr);

/// Requires a value that is neither a graph nor opaque.
std::string spell_attribute(const AttributeValue& value);

}  // namespace regraft::text
