#pragma once

#include <string>

namespace regraft {

/// These throw an `Error` for text that is not valid in its encoding.
std::string to_utf8(const std::u32string& text);
std::u32string to_utf32(const std::string& text);

}  // namespace regraft
