#include "support/utf8.h"

#include <codecvt>
#include <locale>

#include "support/error.h"

namespace regraft {

// Given the strings that stand for a failure, the converter throws nothing.
using Converter = std::wstring_convert<std::codecvt_utf8<char32_t>, char32_t>;

std::string to_utf8(const std::u32string& text) {
  Converter converter("", U"");
  std::string narrow = converter.to_bytes(text);
  if (converter.converted() != text.size()) fail("a string is not valid Unicode");
  return narrow;
}

std::u32string to_utf32(const std::string& text) {
  Converter converter("", U"");
  std::u32string wide = converter.from_bytes(text);
  if (converter.converted() != text.size()) fail("a string is not valid UTF-8");
  return wide;
}

}  // namespace regraft
