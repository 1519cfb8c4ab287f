#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "ir/dialect.h"
#include "lang/compiler.h"
#include "support/text.h"

namespace regraft {
namespace {

using Kind = Pattern::Kind;

/// Named patterns that use each other can multiply.
constexpr size_t kMostParts = 20000;

class PatternCompiler {
 public:
  explicit PatternCompiler(Module& storage) : storage_(storage) {}

  const Pattern& value(const Syntax& syntax, Scope& scope) {
    switch (syntax.kind) {
      case Syntax::Kind::kName: return name(syntax, scope, false);
      case Syntax::Kind::kString: return operator_named(syntax, scope);
      case Syntax::Kind::kNumber:
      case Syntax::Kind::kList: return literal(Kind::kLiteral, syntax, syntax, scope);
      case Syntax::Kind::kApproximately: return literal(Kind::kNear, syntax, syntax.children[0], scope);
      case Syntax::Kind::kCall: return call(syntax, scope);
      case Syntax::Kind::kBind:
      case Syntax::Kind::kAlternatives:
      case Syntax::Kind::kGuarded: return combination(syntax, scope, false);
      case Syntax::Kind::kResult: return result(syntax, scope);
      case Syntax::Kind::kTyped: return typed(syntax, scope);
      case Syntax::Kind::kInside:
        return make(Kind::kInside, syntax, scope,
                    {&value(syntax.children[0], scope), &value(syntax.children[1], scope)});
      default: scope.fail_at(syntax, "expected a pattern");
    }
  }

 private:
  /// In front of brackets, a name stands for an operator and not for a value.
  const Pattern& callee(const Syntax& syntax, Scope& scope) {
    if (syntax.kind == Syntax::Kind::kName) return name(syntax, scope, true);
    const bool combines = syntax.kind == Syntax::Kind::kBind || syntax.kind == Syntax::Kind::kAlternatives ||
                          syntax.kind == Syntax::Kind::kGuarded;
    return combines ? combination(syntax, scope, true) : value(syntax, scope);
  }

  const Pattern& either(const Syntax& syntax, Scope& scope, bool is_callee) {
    return is_callee ? callee(syntax, scope) : value(syntax, scope);
  }

  const Pattern& combination(const Syntax& syntax, Scope& scope, bool is_callee) {
    if (syntax.kind == Syntax::Kind::kBind) {
      const Slot slot = slot_of(syntax, scope);
      return bound(slot, either(syntax.children[0], scope, is_callee), syntax, scope, is_callee);
    }
    if (syntax.kind == Syntax::Kind::kGuarded) {
      Pattern& guarded = make(Kind::kGuarded, syntax, scope, {&either(syntax.children[0], scope, is_callee)});
      guarded.clauses = compile_clauses(std::span(syntax.children).subspan(1), scope);
      return guarded;
    }
    Pattern& alternatives = make(Kind::kAlternatives, syntax, scope);
    for (const Syntax& child : syntax.children) alternatives.children.push_back(&either(child, scope, is_callee));
    return alternatives;
  }

  const Pattern& name(const Syntax& written, Scope& written_in, bool is_callee) {
    const auto [syntax, scope] = written_in.resolve(written);
    const std::string& text = syntax->text;
    if (const Scope::Argument* argument = scope->find_argument(text)) {
      const Pattern& passed = either(*argument->syntax, *argument->scope, is_callee);
      return bound(scope->find_or_add(*syntax, text), passed, *syntax, *scope, is_callee);
    }
    if (text == "_") return make(Kind::kAny, *syntax, *scope);
    if (text == "const") return make(Kind::kConstant, *syntax, *scope);
    if (text == "none") return make(Kind::kAbsent, *syntax, *scope);
    if (text == "inf" || text == "true" || text == "false") return literal(Kind::kLiteral, *syntax, *syntax, *scope);
    if (const Module::Named* named = scope->find_named(text, Declaration::Kind::kPattern)) {
      return expand(*named, *syntax, {}, *scope, is_callee);
    }
    if (Scope::names_operator(*syntax)) return operator_named(*syntax, *scope);
    if (text == "unary" || text == "binary" || text == "elementwise") {
      Pattern& family = make(Kind::kOperator, *syntax, *scope);
      family.traits = Op::kElementwise;
      family.index = text == "elementwise" ? -1 : (text == "unary" ? 1 : 2);
      return family;
    }
    if (is_callee && scope->find(text) == kNoSlot) fail_unknown_callee(*syntax, *scope);
    return bound(scope->find_or_add(*syntax, text), make(Kind::kAny, *syntax, *scope), *syntax, *scope, is_callee);
  }

  [[noreturn]] static void fail_unknown_callee(const Syntax& syntax, const Scope& scope) {
    std::vector<std::string_view> candidates{"unary", "binary", "elementwise", "dominates"};
    for (const auto& [defined, named] : scope.module().named) candidates.push_back(defined);
    if (const Dialect* dialect = find_dialect(scope.module().dialect)) {
      for (const std::string_view op : dialect->op_names()) candidates.push_back(op);
    }
    const std::string text = printable(syntax.text);
    scope.fail_at(syntax, fmt::format("there is no operator or pattern '{}'", text),
                  closest(syntax.text, candidates)
                      ? did_you_mean(syntax.text, candidates)
                      : fmt::format("to match any operator and name it, write ({} @ _)(...)", text));
  }

  const Pattern& expand(const Module::Named& named, const Syntax& use, std::span<const Syntax> arguments, Scope& scope,
                        bool is_callee) {
    const Declaration& declaration = *named.declaration;
    if (arguments.size() != declaration.parameters.size()) {
      scope.fail_at(use, fmt::format("the pattern '{}' has {} parameters, not {}", printable(declaration.name.text),
                                     declaration.parameters.size(), arguments.size()));
    }
    const Expansion expansion(named, scope, use);
    Scope inner(*named.module, scope.frame(), false);
    for (size_t i = 0; i < arguments.size(); ++i)
      inner.arguments.push_back({declaration.parameters[i].text, &arguments[i], &scope});
    return either(declaration.patterns[0], inner, is_callee);
  }

  const Pattern& call(const Syntax& syntax, Scope& scope) {
    const Syntax& head = syntax.children[0];
    const std::span<const Syntax> arguments = std::span(syntax.children).subspan(1);
    const Module::Named* named =
        head.kind == Syntax::Kind::kName ? scope.find_named(head.text, Declaration::Kind::kPattern) : nullptr;
    if (named != nullptr && !named->declaration->parameters.empty()) {
      if (!syntax.text.empty()) scope.fail_at(syntax, fmt::format("'{}' needs an operator before it", syntax.text));
      return expand(*named, syntax, arguments, scope, false);
    }
    if (head.is_name("dominates")) {
      if (arguments.size() != 3) scope.fail_at(syntax, "write dominates(parent, path, child)");
      const Pattern& child = value(arguments[2], scope);
      const Pattern& parent = value(arguments[0], scope);
      return make(Kind::kDominates, syntax, scope, {&parent, &value(arguments[1], scope), &child});
    }
    Pattern& result = make(Kind::kCall, syntax, scope, {&callee(head, scope)});
    for (const Syntax& argument : arguments) {
      if (argument.kind != Syntax::Kind::kKeyword && argument.kind != Syntax::Kind::kRest) {
        result.children.push_back(&operand(argument, scope));
      }
    }
    for (const Syntax& argument : arguments) {
      if (argument.kind == Syntax::Kind::kKeyword) {
        result.attributes.push_back({argument.text, term(argument.children[0], scope)});
      } else if (argument.kind == Syntax::Kind::kRest) {
        result.has_rest = true;
        result.slot = slot_of(argument.children[0], scope);
      }
    }
    check_call(result, syntax, scope);
    return syntax.text.empty() ? result : repeated(result, syntax, scope);
  }

  /// `Op?(P)` is `Op(P) | P`, and `Op+(P)` is `Op(Op+(P) | P)`.
  const Pattern& repeated(Pattern& once, const Syntax& syntax, Scope& scope) {
    if (once.children.size() < 2 || once.children[1]->kind == Kind::kVariadic ||
        once.children[1]->kind == Kind::kOptional) {
      scope.fail_at(syntax, fmt::format("'{}' needs a first operand to go on with", syntax.text));
    }
    const Pattern& further = make(Kind::kAlternatives, syntax, scope, {&once, once.children[1]});
    if (syntax.text == "?") return further;
    once.children[1] = &further;
    return once;
  }

  const Pattern& operand(const Syntax& syntax, Scope& scope) {
    if (syntax.kind != Syntax::Kind::kOptional && syntax.kind != Syntax::Kind::kSpread) return value(syntax, scope);
    const Pattern& inner = value(syntax.children[0], scope);
    const bool named = inner.kind == Kind::kBind;
    Pattern& result = make(syntax.kind == Syntax::Kind::kOptional ? Kind::kOptional : Kind::kVariadic, syntax, scope,
                           {named ? inner.children[0] : &inner});
    result.slot = named ? inner.slot : kNoSlot;
    return result;
  }

  /// Fails unless the call can match at least one of the operators that it names.
  static void check_call(const Pattern& call, const Syntax& syntax, const Scope& scope) {
    std::vector<const Op*> ops;
    if (!collect_operators(*call.children[0], ops)) return;
    size_t least = 0;
    size_t most = 0;
    for (const Pattern* operand : std::span(call.children).subspan(1)) {
      least += operand->kind == Kind::kOptional || operand->kind == Kind::kVariadic ? 0 : 1;
      most += operand->kind == Kind::kVariadic ? size_t{1} << 32U : 1;
    }
    const auto takes_them = [&](const Op* op) {
      return most >= static_cast<size_t>(op->min_operands) && least <= static_cast<size_t>(op->max_operands);
    };
    for (const Syntax& argument : syntax.children) {
      const auto has_it = [&](const Op* op) {
        return op->dialect == nullptr || op->find_attribute(argument.text) != nullptr;
      };
      if (argument.kind == Syntax::Kind::kKeyword && std::ranges::none_of(ops, has_it))
        scope.check_attribute(*ops[0], argument);
    }
    if (std::ranges::none_of(ops, takes_them)) scope.check_operand_count(*ops[0], syntax, least, most);
  }

  static bool collect_operators(const Pattern& callee, std::vector<const Op*>& ops) {
    if (callee.kind == Kind::kOperator) return ops.emplace_back(callee.op) != nullptr;
    return (callee.kind == Kind::kAlternatives || callee.kind == Kind::kBindOperator) &&
           std::ranges::all_of(callee.children, [&](const Pattern* child) { return collect_operators(*child, ops); });
  }

  static TermPattern term(const Syntax& written, Scope& written_in) {
    const auto [syntax, scope] = written_in.resolve(written);
    if (const Scope::Argument* argument =
            syntax->kind == Syntax::Kind::kName ? scope->find_argument(syntax->text) : nullptr) {
      TermPattern passed = term(*argument->syntax, *argument->scope);
      passed.slot = scope->find_or_add(*syntax, syntax->text);
      return passed;
    }
    TermPattern result;
    result.location = scope->location(*syntax);
    if (is_variable(*syntax, *scope)) {
      result.slot = scope->find_or_add(*syntax, syntax->text);
      return result;
    }
    for (const Syntax& choice :
         syntax->kind == Syntax::Kind::kAlternatives ? std::span(syntax->children) : std::span(syntax, 1)) {
      if (choice.kind == Syntax::Kind::kApproximately) {
        result.near.push_back(real(compile_expression(choice.children[0], *scope).literal));
      } else if (choice.kind == Syntax::Kind::kName && Scope::names_operator(choice)) {
        scope->fail_at(choice, "an attribute cannot be an operator",
                       fmt::format("quote it: \"{}\"", printable(choice.text)));
      } else {
        result.equal_to.push_back(compile_expression(choice, *scope));
      }
    }
    return result;
  }

  static bool is_variable(const Syntax& syntax, const Scope& scope) {
    static constexpr std::string_view kLiterals[] = {"none", "true", "false", "inf", "nan"};
    return syntax.kind == Syntax::Kind::kName && !Scope::names_operator(syntax) &&
           std::ranges::count(kLiterals, syntax.text) == 0 &&
           scope.find_named(syntax.text, Declaration::Kind::kDef) == nullptr;
  }

  const Pattern& typed(const Syntax& syntax, Scope& scope) {
    Pattern& result = make(Kind::kTyped, syntax, scope, {&value(syntax.children[0], scope)});
    if (syntax.text != "_") {
      const auto dtype = parse_dtype(syntax.text);
      if (!dtype)
        scope.fail_at(syntax, fmt::format("there is no dtype '{}'", printable(syntax.text)),
                      "write f32, f16, i64, i8, u8, bool and so on");
      result.dtype = *dtype;
    }
    result.has_dims = syntax.children.size() > 1;
    if (!result.has_dims) return result;
    if (syntax.children[1].kind != Syntax::Kind::kList) scope.fail_at(syntax.children[1], "expected a list of sizes");
    for (const Syntax& dim : syntax.children[1].children) {
      const bool variadic = dim.kind == Syntax::Kind::kSpread;
      if (variadic && std::ranges::any_of(result.dims, &TermPattern::variadic))
        scope.fail_at(dim, "a shape can have one '...' at most");
      result.dims.emplace_back(term(variadic ? dim.children[0] : dim, scope)).variadic = variadic;
    }
    return result;
  }

  const Pattern& result(const Syntax& syntax, Scope& scope) {
    if (syntax.text.size() > 6) scope.fail_at(syntax, "this number is out of range");
    Pattern& result = make(Kind::kResult, syntax, scope, {&value(syntax.children[0], scope)});
    result.index = std::stoi(syntax.text);
    return result;
  }

  const Pattern& literal(Kind kind, const Syntax& syntax, const Syntax& number, Scope& scope) {
    Expression expression = compile_expression(number, scope);
    if (expression.kind != Expression::Kind::kLiteral) {
      scope.fail_at(number, "a list in a pattern holds numbers alone",
                    "name the constant, and compare it after 'where'");
    }
    Pattern& result = make(kind, syntax, scope);
    result.literal = kind == Kind::kNear ? Term(Term::Real{real(expression.literal)}) : std::move(expression.literal);
    return result;
  }

  static double real(const Term& number) {
    const auto* written = number.get<Term::Real>();
    return written != nullptr ? written->value : static_cast<double>(number.to_dim().value());
  }

  const Pattern& operator_named(const Syntax& syntax, Scope& scope) {
    Pattern& result = make(Kind::kOperator, syntax, scope);
    result.op = &scope.resolve_operator(syntax);
    return result;
  }

  /// The slot for the name in `syntax.text`, which is the caller's if that is a parameter for a variable.
  static Slot slot_of(const Syntax& syntax, Scope& scope) {
    const Syntax name{Syntax::Kind::kName, syntax.span, syntax.text, {}};
    const auto [resolved, owner] = scope.resolve(name);
    return resolved == &name ? scope.find_or_add(syntax, syntax.text) : owner->find_or_add(*resolved, resolved->text);
  }

  const Pattern& bound(Slot slot, const Pattern& inner, const Syntax& syntax, Scope& scope, bool is_callee) {
    if (slot == kNoSlot) return inner;
    Pattern& result = make(is_callee ? Kind::kBindOperator : Kind::kBind, syntax, scope, {&inner});
    result.slot = slot;
    return result;
  }

  Pattern& make(Kind kind, const Syntax& syntax, const Scope& scope, std::vector<const Pattern*> children = {}) {
    if (++parts_ > kMostParts)
      scope.fail_at(syntax, fmt::format("a pattern may expand to {} parts at most", kMostParts));
    Pattern& pattern = storage_.patterns.emplace_back();
    pattern.kind = kind;
    pattern.location = scope.location(syntax);
    pattern.children = std::move(children);
    return pattern;
  }

  Module& storage_;
  size_t parts_ = 0;
};

}  // namespace

const Pattern& compile_pattern(const Syntax& syntax, Scope& scope) {
  return PatternCompiler(scope.module()).value(syntax, scope);
}

}  // namespace regraft
