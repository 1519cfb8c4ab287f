#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"

namespace regraft::tfl {

/// The entries of a FlexBuffer map of numbers, booleans, strings and flat lists, in the order of their keys.
/// Nothing for other bytes, and for a map that `write_map` would spell in a way that a kernel could tell apart.
std::optional<std::vector<Attribute>> read_map(std::string_view bytes);

/// Throws an `Error` for an attribute that holds a tensor, a graph or a type.
std::string write_map(std::span<const Attribute> attributes);

/// The items of a FlexBuffer vector of strings, as parts of `bytes`. None for other bytes.
std::vector<std::string_view> read_string_vector(std::string_view bytes);
std::string write_string_vector(std::span<const std::string> items);

}  // namespace regraft::tfl
