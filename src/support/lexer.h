#pragma once

#include <string>
#include <string_view>

#include "support/source.h"

namespace regraft {

struct Token {
  enum class Kind : uint8_t {
    kEnd,
    kName,    ///< Letters, digits, `_` and non-ASCII text; dots may join several, as in `tfl.ADD`.
    kNumber,  ///< Unsigned: `3`, `0.5`, `1e-5`.
    kString,
    kSymbol,
  };

  Kind kind = Kind::kEnd;
  Span span;
  std::string_view text;  ///< As written, so a string keeps its quotes.

  bool is_integer() const { return kind == Kind::kNumber && text.find_first_of(".eE") == std::string_view::npos; }
};

/// The tokens of the rule language and of the text form of graphs, with two of look-ahead.
/// White space and `#` comments are skipped. Every failure is an `Error` with a caret.
class Lexer {
 public:
  explicit Lexer(const Source& source);

  const Token& peek() const { return first_; }
  const Token& peek_second() const { return second_; }
  Token take();

  /// Where the last token taken ends.
  uint32_t end_of_previous() const { return end_of_previous_; }

  /// Whether the next token is this symbol or word.
  bool at(std::string_view text) const { return first_.text == text; }
  bool accept(std::string_view text);
  Token expect(std::string_view text);
  Token expect(Token::Kind kind, std::string_view what);

  /// "expected `what`, found ..." at the next token.
  [[noreturn]] void fail_expected(std::string_view what, std::string_view help = {}) const;

  /// A string token's contents. The escapes are \\, \", \n, \t and \xHH.
  std::string string_value(const Token& token) const;

 private:
  Token scan();
  void skip_blanks();
  void scan_name();
  void scan_number();
  void scan_string();
  void scan_symbol();
  char ahead(size_t distance = 0) const;

  const Source& source_;
  uint32_t position_ = 0;
  uint32_t end_of_previous_ = 0;
  Token first_;
  Token second_;
};

/// Whether `text` reads back as one name token.
bool is_plain_name(std::string_view text);

}  // namespace regraft
