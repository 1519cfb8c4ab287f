#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace regraft {

/// `text` with control characters and invalid UTF-8 escaped, so that a terminal shows it as text.
std::string printable(std::string_view text);

/// `text` as a string literal that the lexer reads back byte for byte.
std::string string_literal(std::string_view text);

/// The candidate that `word` is most likely a misspelling of.
std::optional<std::string_view> closest(std::string_view word, std::span<const std::string_view> candidates);

/// "did you mean 'x'?", or nothing.
std::string did_you_mean(std::string_view word, std::span<const std::string_view> candidates);

/// Appends `item` to a list that commas separate.
void add_item(std::string& list, std::string_view item);

/// As in "1 node" and "2 nodes".
std::string counted(size_t count, std::string_view noun);

/// As in "46.8 MB".
std::string readable_size(uint64_t bytes);

}  // namespace regraft
