#include "support/source.h"

#include <algorithm>
#include <limits>

#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

size_t characters(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

std::string shown(std::string_view text) {
  std::string line(text);
  std::ranges::replace(line, '\t', ' ');
  return printable(line);
}

}  // namespace

Source::Source(std::string name, std::string_view text) : name_(std::move(name)) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail("{}: the file is UTF-16; save it as UTF-8", printable(name_));
  }
  if (text.size() >= std::numeric_limits<uint32_t>::max()) fail("{}: a text may have 4 GB at most", printable(name_));
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text_ = text;
}

int Source::line(Span span) const {
  int line = 1;
  for (size_t i = 0; i < span.begin; ++i)
    line += text_[i] == '\n' || (text_[i] == '\r' && text_[i + 1] != '\n') ? 1 : 0;
  return line;
}

std::string Source::diagnostic(Span span, std::string_view message, std::string_view help,
                               std::string_view severity) const {
  constexpr size_t kContext = 100;
  std::string_view before = text().substr(0, span.begin);
  before.remove_prefix(before.find_last_of("\r\n") + 1);
  std::string_view after = text().substr(span.begin, kContext);
  after = after.substr(0, after.find_first_of("\r\n"));
  const size_t column = characters(before) + 1;
  const std::string lead = shown(before.substr(before.size() - std::min(before.size(), kContext)));
  const size_t width = std::max<size_t>(characters(shown(after.substr(0, span.end - span.begin))), 1);
  const int number = line(span);
  std::string result =
      fmt::format("{}:{}:{}: {}: {}\n{:5} | {}{}\n      | {}^{}", printable(name_), number, column, severity, message,
                  number, lead, shown(after), std::string(characters(lead), ' '), std::string(width - 1, '~'));
  if (!help.empty()) result += fmt::format("\nhelp: {}", help);
  return result;
}

void Source::fail_at(Span span, std::string_view message, std::string_view help) const {
  throw Error(diagnostic(span, message, help));
}

}  // namespace regraft
