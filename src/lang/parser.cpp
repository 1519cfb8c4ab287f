#include "lang/parser.h"

#include <algorithm>
#include <array>

#include "lang/examples.h"
#include "support/error.h"
#include "support/lexer.h"
#include "support/text.h"

namespace regraft {
namespace {

using Kind = Syntax::Kind;

constexpr int kDeepestNesting = 200;
constexpr size_t kMostErrors = 20;

constexpr std::array<std::string_view, 6> kDeclarationWords = {"dialect",   "import",  "rule",
                                                               "composite", "pattern", "def"};
constexpr std::array<std::string_view, 10> kClauseWords = {"where", "let", "if",  "then", "else",
                                                           "for",   "in",  "and", "or",   "not"};

template <typename Words>
bool among(std::string_view word, const Words& words) {
  return std::ranges::find(words, word) != std::end(words);
}

/// How tightly a binary operator binds; 0 for any other token.
int precedence(std::string_view symbol) {
  static constexpr std::pair<std::string_view, int> kLevels[] = {
      {"or", 1}, {"and", 2}, {"==", 4}, {"!=", 4}, {"<", 4}, {"<=", 4}, {">", 4},  {">=", 4}, {"in", 4},
      {"??", 5}, {"++", 6},  {"+", 7},  {"-", 7},  {"*", 8}, {"/", 8},  {"//", 8}, {"%", 8}};
  const auto* found = std::ranges::find(kLevels, symbol, &std::pair<std::string_view, int>::first);
  return found == std::end(kLevels) ? 0 : found->second;
}
constexpr int kComparison = 4;
constexpr int kNegation = 9;

class Parser {
 public:
  /// Examples are skipped unless there is a place for them.
  explicit Parser(const Source& source, std::vector<Span>* examples = nullptr)
      : source_(source), lexer_(source), examples_(examples) {}

  bool at_end() const { return lexer_.peek().kind == Token::Kind::kEnd; }

  void skip_to_declaration() {
    while (!at_end() && !among(lexer_.peek().text, kDeclarationWords)) lexer_.take();
  }

  Declaration declaration() {
    depth_ = 0;
    const auto* word = std::ranges::find(kDeclarationWords, lexer_.peek().text);
    if (word == kDeclarationWords.end()) {
      lexer_.fail_expected("'rule', 'pattern', 'composite', 'def', 'import' or 'dialect'",
                           did_you_mean(lexer_.peek().text, kDeclarationWords));
    }
    Declaration result;
    result.kind = static_cast<Declaration::Kind>(word - kDeclarationWords.begin());
    result.summary = comment_before_next();
    lexer_.take();
    result.name = lexer_.peek().kind == Token::Kind::kString ? string() : name("a name");
    if (lexer_.at("-")) lexer_.fail_expected("the end of the name", "write '_' in place of '-', or quote the name");
    if (result.kind == Declaration::Kind::kPattern || result.kind == Declaration::Kind::kDef) {
      if (lexer_.accept("(")) separated(")", [&] { result.parameters.push_back(name("a parameter")); });
    } else if (lexer_.accept("[")) {
      separated("]", [&] { result.tags.push_back(name("a tag")); });
    }
    body(result);
    return result;
  }

  Declaration query() {
    Declaration result;
    left_side(result);
    if (lexer_.accept("=>")) results(result);
    if (!at_end()) lexer_.fail_expected("'where' or the end of the pattern");
    return result;
  }

 private:
  void body(Declaration& result) {
    switch (result.kind) {
      case Declaration::Kind::kDialect:
      case Declaration::Kind::kImport: return;
      case Declaration::Kind::kPattern:
        lexer_.expect("=");
        result.patterns.push_back(guarded_pattern());
        return;
      case Declaration::Kind::kComposite:
        lexer_.expect(":");
        left_side(result);
        if (result.patterns.size() > 1 && lexer_.at("=>"))
          lexer_.fail_expected("the next declaration", "a composite with several roots cannot have a lowering");
        if (lexer_.accept("=>")) results(result);
        while (lexer_.at("example")) example();
        return;
      case Declaration::Kind::kDef:
        lexer_.expect(":");
        clauses(result.clauses);
        arrow();
        result.results.push_back(expression());
        return;
      case Declaration::Kind::kRule:
        lexer_.expect(":");
        left_side(result);
        arrow();
        results(result);
        while (lexer_.at("example")) example();
    }
  }

  /// No name can follow a complete rule, so the word need not be reserved. The text ends with the graph's brace.
  void example() {
    const Span word = lexer_.take().span;
    const uint32_t begin = here();
    bool in_graph = false;
    for (int depth = 0; depth >= 0 && !at_end();) {
      const std::string_view token = lexer_.take().text;
      if (depth == 0 && token != "dialect" && among(token, kDeclarationWords)) break;
      in_graph |= depth == 0 && token == "graph";
      depth += static_cast<int>(token == "(" || token == "{") - static_cast<int>(token == ")" || token == "}");
      if (depth != 0 || !in_graph || token != "}") continue;
      if (examples_ != nullptr) examples_->push_back({begin, lexer_.end_of_previous()});
      return;
    }
    source_.fail_at(word, "this example has no complete graph", "write: example graph(x: f32[2]) { return Neg(x) }");
  }

  void results(Declaration& rule) {
    do {
      rule.results.push_back(expression());
    } while (lexer_.accept(","));
  }

  void left_side(Declaration& result) {
    do {
      result.patterns.push_back(pattern());
    } while (lexer_.accept(","));
    clauses(result.clauses);
  }

  void arrow() {
    if (lexer_.accept("=>")) return;
    std::string help = did_you_mean(lexer_.peek().text, std::array<std::string_view, 2>{"where", "let"});
    if (lexer_.at("->")) help = "write '=>' before the replacement";
    if (lexer_.at("=")) help = "write '==' to compare, or '=>' before the replacement";
    if (lexer_.at("if")) help = "a condition starts with 'where'";
    lexer_.fail_expected("'where', 'let' or '=>'", help);
  }

  void clauses(std::vector<Syntax>& into) {
    while (lexer_.at("where") || lexer_.at("let")) {
      const uint32_t begin = here();
      Syntax clause;
      if (lexer_.take().text == "where") {
        clause = make(Kind::kWhere, begin, "", expression());
        if (lexer_.accept("else")) clause.children.push_back(string());
      } else {
        clause.kind = Kind::kLet;
        do {
          clause.children.push_back(name("a name"));
        } while (lexer_.accept(","));
        lexer_.expect("=");
        clause.children.push_back(expression());
      }
      into.push_back(finish(std::move(clause), begin));
    }
  }

  Syntax guarded_pattern() {
    const uint32_t begin = here();
    Syntax inner = pattern();
    if (!lexer_.at("where") && !lexer_.at("let")) return inner;
    Syntax guarded = make(Kind::kGuarded, begin, "", std::move(inner));
    clauses(guarded.children);
    return finish(std::move(guarded), begin);
  }

  Syntax pattern() {
    return alternatives([this] { return bound_pattern(); });
  }

  Syntax bound_pattern() {
    const Nesting nesting(*this);
    const uint32_t begin = here();
    if (lexer_.peek().kind == Token::Kind::kName && lexer_.peek_second().text == "@") {
      const std::string variable = name("a name").text;
      lexer_.take();
      return make(Kind::kBind, begin, variable, bound_pattern());
    }
    Syntax result = primary_pattern();
    while (true) {
      if (lexer_.at("(") || ((lexer_.at("?") || lexer_.at("+")) && lexer_.peek_second().text == "(")) {
        const std::string repetition(lexer_.at("(") ? "" : lexer_.take().text);
        result = call(std::move(result), repetition, true);
      } else if (lexer_.at(".")) {
        result = result_of(std::move(result));
      } else if (lexer_.accept("{")) {
        result = make(Kind::kInside, begin, "", std::move(result), guarded_pattern());
        result.span.end = lexer_.expect("}").span.end;
      } else {
        break;
      }
      deepen();
    }
    return lexer_.accept(":") ? typed(std::move(result)) : std::move(result);
  }

  Syntax primary_pattern() {
    const uint32_t begin = here();
    if (lexer_.accept("(")) {
      Syntax inner = guarded_pattern();
      lexer_.expect(")");
      return finish(std::move(inner), begin);
    }
    if (lexer_.accept("~")) return make(Kind::kApproximately, begin, "", number());
    if (lexer_.at("-") || lexer_.peek().kind == Token::Kind::kNumber) return number();
    if (lexer_.at("[")) return list();
    return lexer_.peek().kind == Token::Kind::kString ? string() : name("a pattern");
  }

  /// `x?`, `x? @ P`, `xs...` and `xs... @ P` can only be operands.
  Syntax operand_pattern() {
    const uint32_t begin = here();
    Syntax result = pattern();
    if (!lexer_.at("?") && !lexer_.at("...")) return result;
    const Kind kind = lexer_.take().text == "?" ? Kind::kOptional : Kind::kSpread;
    if (result.kind == Kind::kName && lexer_.accept("@")) result = make(Kind::kBind, begin, result.text, pattern());
    return make(kind, begin, "", std::move(result));
  }

  Syntax attribute_pattern() {
    return alternatives([this] { return lexer_.at("~") ? primary_pattern() : expression(); });
  }

  Syntax typed(Syntax inner) {
    const uint32_t begin = inner.span.begin;
    const std::string dtype = lexer_.at("[") ? "_" : name("a type, as in f32[n, 3]").text;
    Syntax result = make(Kind::kTyped, begin, dtype, std::move(inner));
    if (lexer_.at("[")) result.children.push_back(list());
    return finish(std::move(result), begin);
  }

  Syntax expression() {
    const Nesting nesting(*this);
    const uint32_t begin = here();
    if (!lexer_.accept("if")) return binary(1);
    Syntax condition = expression();
    lexer_.expect("then");
    Syntax taken = expression();
    lexer_.expect("else");
    return make(Kind::kIf, begin, "", std::move(condition), std::move(taken), expression());
  }

  Syntax binary(int level) {
    const Nesting nesting(*this);
    const uint32_t begin = here();
    Syntax left;
    if (lexer_.at("not") || lexer_.at("-")) {
      const std::string symbol(lexer_.take().text);
      left = make(Kind::kOperator, begin, symbol, binary(symbol == "not" ? kComparison : kNegation));
    } else {
      left = postfix();
    }
    for (int found = 0; (found = precedence(lexer_.peek().text)) >= level; deepen()) {
      const std::string symbol(lexer_.take().text);
      left = make(Kind::kOperator, begin, symbol, std::move(left), binary(found + 1));
      if (found == kComparison && precedence(lexer_.peek().text) == kComparison) {
        source_.fail_at(lexer_.peek().span, "comparisons do not chain", "write 'a < b and b < c'");
      }
    }
    return left;
  }

  Syntax postfix() {
    const Nesting nesting(*this);
    const uint32_t begin = here();
    Syntax result = primary();
    for (;; deepen()) {
      if (lexer_.at("(")) {
        result = call(std::move(result), "", false);
      } else if (lexer_.at(".")) {
        result = result_of(std::move(result));
      } else if (lexer_.accept("[")) {
        result = subscript(std::move(result));
      } else if (lexer_.at(":") && lexer_.peek_second().text == "like") {
        lexer_.take();
        lexer_.take();
        return make(Kind::kLike, begin, "", std::move(result), postfix());
      } else {
        return result;
      }
    }
  }

  Syntax primary() {
    const uint32_t begin = here();
    if (lexer_.accept("(")) {
      Syntax inner = expression();
      lexer_.expect(")");
      return finish(std::move(inner), begin);
    }
    if (lexer_.at("if")) return expression();
    if (lexer_.at("[")) return list();
    if (lexer_.peek().kind == Token::Kind::kNumber) return number();
    return lexer_.peek().kind == Token::Kind::kString ? string() : name("an expression");
  }

  Syntax subscript(Syntax list) {
    const uint32_t begin = list.span.begin;
    const auto bound = [this](std::string_view next) {
      return lexer_.at(next) ? make(Kind::kName, here(), "none") : expression();
    };
    Syntax result = make(Kind::kIndex, begin, "", std::move(list), bound(":"));
    if (lexer_.accept(":")) {
      result.kind = Kind::kSlice;
      result.children.push_back(bound("]"));
    }
    lexer_.expect("]");
    return finish(std::move(result), begin);
  }

  Syntax list() {
    const uint32_t begin = lexer_.expect("[").span.begin;
    Syntax result = make(Kind::kList, begin, "");
    separated("]", [&] {
      result.children.push_back(item());
      if (result.children.size() > 1 || !lexer_.accept("for")) return;
      result.kind = Kind::kComprehension;
      result.text = name("a name").text;
      lexer_.expect("in");
      result.children.push_back(binary(1));
      if (lexer_.accept("if")) result.children.push_back(binary(1));
      if (!lexer_.at("]")) lexer_.fail_expected("']'");
    });
    return finish(std::move(result), begin);
  }

  Syntax item() {
    const uint32_t begin = here();
    Syntax value = expression();
    return lexer_.accept("...") ? make(Kind::kSpread, begin, "", std::move(value)) : std::move(value);
  }

  Syntax call(Syntax callee, const std::string& repetition, bool in_pattern) {
    const uint32_t begin = callee.span.begin;
    Syntax result = make(Kind::kCall, begin, repetition, std::move(callee));
    lexer_.expect("(");
    separated(")", [&] { result.children.push_back(argument(in_pattern)); });
    return finish(std::move(result), begin);
  }

  Syntax argument(bool in_pattern) {
    const uint32_t begin = here();
    if (lexer_.accept("**")) return make(Kind::kRest, begin, "", in_pattern ? name("a name") : postfix());
    if (lexer_.peek_second().text != "=") return in_pattern ? operand_pattern() : item();
    const std::string key = lexer_.peek().kind == Token::Kind::kString
                                ? string().text
                                : std::string(lexer_.expect(Token::Kind::kName, "an attribute's name").text);
    const Span span = {begin, lexer_.end_of_previous()};
    lexer_.take();
    Syntax result = make(Kind::kKeyword, begin, key, in_pattern ? attribute_pattern() : expression());
    result.span = span;
    return result;
  }

  Syntax result_of(Syntax inner) {
    lexer_.expect(".");
    if (!lexer_.peek().is_integer()) lexer_.fail_expected("the number of an output");
    const uint32_t begin = inner.span.begin;
    return make(Kind::kResult, begin, std::string(lexer_.take().text), std::move(inner));
  }

  Syntax number() {
    const uint32_t begin = here();
    const std::string sign = lexer_.accept("-") ? "-" : "";
    const Token digits = lexer_.at("inf") ? lexer_.take() : lexer_.expect(Token::Kind::kNumber, "a number");
    return make(Kind::kNumber, begin, sign + std::string(digits.text));
  }

  Syntax string() {
    const Token token = lexer_.expect(Token::Kind::kString, "a string");
    return make(Kind::kString, token.span.begin, lexer_.string_value(token));
  }

  Syntax name(std::string_view what) {
    if (among(lexer_.peek().text, kDeclarationWords) || among(lexer_.peek().text, kClauseWords))
      lexer_.fail_expected(what);
    const Token token = lexer_.expect(Token::Kind::kName, what);
    return make(Kind::kName, token.span.begin, std::string(token.text));
  }

  template <typename Parse>
  Syntax alternatives(const Parse& parse) {
    const uint32_t begin = here();
    Syntax first = parse();
    if (!lexer_.at("|")) return first;
    Syntax result = make(Kind::kAlternatives, begin, "", std::move(first));
    while (lexer_.accept("|")) result.children.push_back(parse());
    return finish(std::move(result), begin);
  }

  template <typename Parse>
  void separated(std::string_view close, const Parse& parse) {
    while (!lexer_.accept(close)) {
      parse();
      if (!lexer_.at(close) && !lexer_.accept(",")) lexer_.fail_expected(fmt::format("',' or '{}'", close));
    }
  }

  /// The comment lines directly above the next token, joined.
  std::string comment_before_next() const {
    std::string_view gap = source_.text({lexer_.end_of_previous(), here()});
    std::string comment;
    for (size_t end = 0; (end = gap.find('\n')) != std::string_view::npos; gap.remove_prefix(end + 1)) {
      const std::string_view line = gap.substr(0, end);
      const size_t begin = line.find_first_not_of(" \t\r#");
      if (begin == std::string_view::npos) {
        comment.clear();
        continue;
      }
      if (!comment.empty()) comment += ' ';
      comment += line.substr(begin, line.find_last_not_of(" \t\r") + 1 - begin);
    }
    return comment;
  }

  template <typename... Children>
  Syntax make(Kind kind, uint32_t begin, std::string text, Children&&... children) const {
    Syntax result{kind, {}, std::move(text), {}};
    result.children.reserve(sizeof...(children));
    (result.children.push_back(std::forward<Children>(children)), ...);
    return finish(std::move(result), begin);
  }

  Syntax finish(Syntax syntax, uint32_t begin) const {
    syntax.span = {begin, std::max(begin, lexer_.end_of_previous())};
    return syntax;
  }

  uint32_t here() const { return lexer_.peek().span.begin; }

  void deepen() {
    // An expression in brackets passes through three functions that count.
    if (++depth_ > 3 * kDeepestNesting) {
      source_.fail_at(lexer_.peek().span, fmt::format("this nests deeper than the limit of {}", kDeepestNesting));
    }
  }

  /// Bounds the depth of the tree, and so of every recursion over it.
  struct Nesting {
    explicit Nesting(Parser& owner) : parser(owner), outer(owner.depth_) { owner.deepen(); }
    ~Nesting() { parser.depth_ = outer; }
    Parser& parser;
    int outer;
  };

  const Source& source_;
  Lexer lexer_;
  std::vector<Span>* examples_;
  int depth_ = 0;
};

}  // namespace

std::vector<Declaration> parse_rule_file(const Source& source, std::vector<std::string>& errors) {
  std::vector<Declaration> declarations;
  try {
    Parser parser(source);
    while (!parser.at_end() && errors.size() < kMostErrors) {
      try {
        declarations.push_back(parser.declaration());
      } catch (const Error& error) {
        errors.emplace_back(error.what());
        parser.skip_to_declaration();
      }
    }
  } catch (const Error& error) {  // The lexer cannot get past a character.
    if (errors.empty() || errors.back() != error.what()) errors.emplace_back(error.what());
  }
  return declarations;
}

Examples examples_of(const Source& source, Span rule_name) {
  Examples examples;
  for (Parser parser(source, &examples.graphs); !parser.at_end(); examples.graphs.clear()) {
    const Declaration declaration = parser.declaration();
    if (declaration.kind == Declaration::Kind::kDialect) examples.dialect = declaration.name.text;
    if (declaration.name.span.begin == rule_name.begin) break;
  }
  return examples;
}

Declaration parse_query(const Source& source) { return Parser(source).query(); }

}  // namespace regraft
