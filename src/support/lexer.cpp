#include "support/lexer.h"

#include <charconv>

#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Latin-1 symbols (C2 ..), punctuation and arrows (E2 ..) and byte-order marks (EF ..) are no letters.
bool starts_name(char c) {
  const bool non_ascii_letter = (c & 0x80) != 0 && c != '\xC2' && c != '\xE2' && c != '\xEF';
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || non_ascii_letter;
}

size_t name_length(std::string_view text) {
  size_t length = 0;
  while (length < text.size()) {
    const char c = text[length];
    const bool joins =
        length > 0 && (is_digit(c) || (c == '.' && length + 1 < text.size() && starts_name(text[length + 1])));
    if (!joins && !starts_name(c)) break;
    ++length;
  }
  return length;
}

}  // namespace

bool is_plain_name(std::string_view text) {
  return !text.empty() && name_length(text) == text.size() && printable(text) == text;
}

Lexer::Lexer(const Source& source) : source_(source) {
  first_ = scan();
  second_ = scan();
}

Token Lexer::take() {
  const Token token = first_;
  end_of_previous_ = token.span.end;
  first_ = second_;
  second_ = scan();
  return token;
}

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

Token Lexer::expect(std::string_view text) {
  if (!at(text)) fail_expected(fmt::format("'{}'", text));
  return take();
}

Token Lexer::expect(Token::Kind kind, std::string_view what) {
  if (first_.kind != kind) fail_expected(what);
  return take();
}

void Lexer::fail_expected(std::string_view what, std::string_view help) const {
  if (first_.kind == Token::Kind::kEnd) {
    source_.fail_at({end_of_previous_, end_of_previous_}, fmt::format("expected {}, found the end", what), help);
  }
  source_.fail_at(first_.span, fmt::format("expected {}, found '{}'", what, printable(first_.text.substr(0, 60))),
                  help);
}

std::string Lexer::string_value(const Token& token) const {
  std::string value;
  const std::string_view text = token.text;
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] != '\\') {
      value += text[i];
      continue;
    }
    const char escape = text[++i];
    const char* digits = text.data() + i + 1;
    uint8_t code = 0;
    if (escape == '\\' || escape == '"') {
      value += escape;
    } else if (escape == 'n' || escape == 't') {
      value += escape == 'n' ? '\n' : '\t';
    } else if (escape == 'x' && i + 3 < text.size() &&
               std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2) {
      value += static_cast<char>(code);
      i += 2;
    } else {
      const auto at = static_cast<uint32_t>(token.span.begin + i);
      source_.fail_at({at - 1, at + 1}, "unknown escape", R"(the escapes are \\, \", \n, \t and \xHH)");
    }
  }
  return value;
}

char Lexer::ahead(size_t distance) const {
  return position_ + distance < source_.text().size() ? source_.text()[position_ + distance] : '\0';
}

void Lexer::skip_blanks() {
  const std::string_view text = source_.text();
  while (position_ < text.size()) {
    const char c = ahead();
    if (c == '#') {
      position_ = static_cast<uint32_t>(std::min(text.find_first_of("\r\n", position_), text.size()));
    } else if (c == ' ' || (c >= '\t' && c <= '\r')) {
      ++position_;
    } else if (c == '\xC2' && ahead(1) == '\xA0') {  // A no-break space, as pasted from a web page.
      position_ += 2;
    } else {
      return;
    }
  }
}

Token Lexer::scan() {
  skip_blanks();
  Token token;
  token.span.begin = position_;
  if (position_ == source_.text().size()) {
    token.kind = Token::Kind::kEnd;
  } else if (starts_name(ahead())) {
    token.kind = Token::Kind::kName;
    scan_name();
  } else if (is_digit(ahead())) {
    token.kind = Token::Kind::kNumber;
    scan_number();
  } else if (ahead() == '"') {
    token.kind = Token::Kind::kString;
    scan_string();
  } else {
    token.kind = Token::Kind::kSymbol;
    scan_symbol();
  }
  token.span.end = position_;
  token.text = source_.text(token.span);
  return token;
}

void Lexer::scan_name() { position_ += static_cast<uint32_t>(name_length(source_.text().substr(position_))); }

void Lexer::scan_number() {
  const auto digits = [this] {
    while (is_digit(ahead())) ++position_;
  };
  digits();
  if (ahead() == '.' && ahead(1) != '.') {
    ++position_;
    digits();
  }
  const uint32_t sign = ahead(1) == '-' || ahead(1) == '+' ? 1 : 0;
  if ((ahead() == 'e' || ahead() == 'E') && is_digit(ahead(1 + sign))) {
    position_ += 1 + sign;
    digits();
  }
}

void Lexer::scan_string() {
  const uint32_t begin = position_++;
  while (ahead() != '"') {
    if (position_ >= source_.text().size() || ahead() == '\n' || ahead() == '\r') {
      source_.fail_at({begin, begin + 1}, "this string has no closing quote");
    }
    position_ += ahead() == '\\' ? 2 : 1;
  }
  ++position_;
}

void Lexer::scan_symbol() {
  const std::string_view rest = source_.text().substr(position_);
  if (std::string_view(".=-!<>+*?/").find(rest[0]) != std::string_view::npos) {
    for (const std::string_view symbol : {"...", "=>", "->", "==", "!=", "<=", ">=", "++", "**", "??", "//"}) {
      if (!rest.starts_with(symbol)) continue;
      position_ += static_cast<uint32_t>(symbol.size());
      return;
    }
  }
  if (std::string_view("()[]{}<>,:=@|?+-*/%~.^").find(rest[0]) == std::string_view::npos) {
    uint32_t length = 1;
    while ((ahead(length) & 0xC0) == 0x80 && length < 4) ++length;
    const std::string_view character = rest.substr(0, length);
    std::string_view help;
    if (character == "'" || character == "“" || character == "”" || character == "‘")
      help = "write strings in straight double quotes";
    if (character == "&" || character == "!") help = "conditions are joined with 'and', 'or' and 'not'";
    if (character == "−" || character == "–") help = "write a plain '-'";
    if (rest[0] == '\0') help = "the file is not UTF-8 text";
    source_.fail_at({position_, position_ + length}, fmt::format("unexpected character '{}'", printable(character)),
                    help);
  }
  ++position_;
}

}  // namespace regraft
