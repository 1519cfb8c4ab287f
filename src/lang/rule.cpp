#include "lang/rule.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace regraft {

std::string Location::text() const {
  std::string line;
  for (const char c : source->text(span)) {
    const bool blank = c == ' ' || c == '\t' || c == '\r' || c == '\n';
    if (!blank || !line.ends_with(' ')) line += blank ? ' ' : c;
  }
  return printable(line);
}

std::string Location::file_and_line() const {
  return fmt::format("{}:{}", printable(source->name()), source->line(span));
}

bool Rule::is_called(std::string_view word) const { return name == word || std::ranges::count(tags, word) > 0; }

}  // namespace regraft
