#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace regraft {

/// A range of bytes in a `Source`.
struct Span {
  uint32_t begin = 0;
  uint32_t end = 0;
};

/// A text that people write, with the name under which errors cite it.
class Source {
 public:
  /// Drops a UTF-8 byte-order mark. Throws an `Error` for UTF-16 and past 4 GB.
  Source(std::string name, std::string_view text);

  const std::string& name() const { return name_; }
  std::string_view text() const { return text_; }
  std::string_view text(Span span) const { return text().substr(span.begin, span.end - span.begin); }
  int line(Span span) const;

  /// "name:line:column: severity: message", then the line with a caret, then the help, if any.
  std::string diagnostic(Span span, std::string_view message, std::string_view help = {},
                         std::string_view severity = "error") const;

  /// Throws the diagnostic as an `Error`.
  [[noreturn]] void fail_at(Span span, std::string_view message, std::string_view help = {}) const;

 private:
  std::string name_;
  std::string text_;
};

}  // namespace regraft
