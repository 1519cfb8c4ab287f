#include <fmt/core.h>

#include <charconv>
#include <limits>

#include "ir/dialect.h"
#include "lang/compiler.h"
#include "support/lexer.h"
#include "support/text.h"

namespace regraft {
namespace {

using Kind = Expression::Kind;

Expression make(Kind kind, const Syntax& syntax, const Scope& scope) {
  Expression expression;
  expression.kind = kind;
  expression.location = scope.location(syntax);
  return expression;
}

Expression literal(Term term, const Syntax& syntax, const Scope& scope) {
  Expression expression = make(Kind::kLiteral, syntax, scope);
  expression.literal = std::move(term);
  return expression;
}

Expression with_children(Kind kind, const Syntax& syntax, Scope& scope, size_t first = 0) {
  Expression expression = make(kind, syntax, scope);
  expression.children.reserve(syntax.children.size() - first);
  for (const Syntax& child : std::span(syntax.children).subspan(first)) {
    expression.children.push_back(compile_expression(child, scope));
  }
  return expression;
}

Expression applied(std::string_view function, const Syntax& syntax, Scope& scope) {
  Expression expression = with_children(Kind::kFunction, syntax, scope);
  expression.function = find_function(function);
  return expression;
}

/// An operand or an item, which may be a list to spread.
Expression element(const Syntax& syntax, Scope& scope) {
  return syntax.kind == Syntax::Kind::kSpread ? with_children(Kind::kSpread, syntax, scope)
                                              : compile_expression(syntax, scope);
}

Term number(const Syntax& syntax, const Scope& scope) {
  const char* begin = syntax.text.data();
  const char* end = begin + syntax.text.size();
  int64_t integer = 0;
  double real = 0;
  const bool is_integer = syntax.text.find_first_of(".eEi") == std::string::npos;
  if ((is_integer ? std::from_chars(begin, end, integer) : std::from_chars(begin, end, real)).ec != std::errc()) {
    scope.fail_at(syntax, "this number is out of range");
  }
  return is_integer ? Term(Dim(integer)) : Term(Term::Real{real});
}

[[noreturn]] void fail_unbound(const Syntax& name, const Scope& scope) {
  const std::vector<std::string_view> bound = scope.bound_names();
  std::string help;
  for (const std::string_view each : bound)
    help += fmt::format("{}'{}'", help.empty() ? "the names here are " : ", ", printable(each));
  if (closest(name.text, bound)) help += "; " + did_you_mean(name.text, bound);
  if (parse_dtype(name.text)) help = fmt::format("a dtype is quoted here: \"{}\"", name.text);
  if (name.text == "_" || name.text == "const") help = "name the value in the pattern, as in 'c @ const'";
  if (!is_plain_name(name.text)) help = "only a name can stand in a reason's braces; bind the value with 'let'";
  scope.fail_at(name, fmt::format("'{}' is not bound", printable(name.text)), help);
}

Expression name(const Syntax& syntax, Scope& scope) {
  if (const Slot slot = scope.find(syntax.text); slot != kNoSlot && syntax.text != "_") {
    Expression variable = make(Kind::kVariable, syntax, scope);
    variable.slot = slot;
    return variable;
  }
  if (const Scope::Argument* argument = scope.find_argument(syntax.text))
    return compile_expression(*argument->syntax, *argument->scope);
  if (syntax.text == "none") return literal({}, syntax, scope);
  if (syntax.text == "true" || syntax.text == "false") return literal(syntax.text == "true", syntax, scope);
  if (syntax.text == "inf") return literal(Term::Real{std::numeric_limits<double>::infinity()}, syntax, scope);
  if (syntax.text == "nan") return literal(Term::Real{std::numeric_limits<double>::quiet_NaN()}, syntax, scope);
  if (Scope::names_operator(syntax)) return literal(&scope.resolve_operator(syntax), syntax, scope);
  const Module::Named* named = scope.find_named(syntax.text, Declaration::Kind::kDef);
  if (named == nullptr || !named->declaration->parameters.empty()) fail_unbound(syntax, scope);
  Expression call = make(Kind::kDefinition, syntax, scope);
  call.definition = &compile_definition(*named, scope, syntax);
  return call;
}

Expression build(const Syntax& call, Scope& scope) {
  const Syntax& callee = call.children[0];
  Expression result = make(Kind::kBuild, call, scope);
  const Op* op = Scope::names_operator(callee) ? &scope.resolve_operator(callee) : nullptr;
  result.children.push_back(op != nullptr ? literal(op, callee, scope) : compile_expression(callee, scope));
  size_t operands = 0;
  bool spreads = false;
  for (const Syntax& argument : std::span(call.children).subspan(1)) {
    if (argument.kind == Syntax::Kind::kKeyword) {
      if (op != nullptr) scope.check_attribute(*op, argument);
      result.children.emplace_back(with_children(Kind::kAttribute, argument, scope)).name = argument.text;
    } else if (argument.kind == Syntax::Kind::kRest) {
      result.children.push_back(with_children(Kind::kAttributes, argument, scope));
    } else {
      result.children.push_back(element(argument, scope));
      spreads |= argument.kind == Syntax::Kind::kSpread;
      operands += argument.kind == Syntax::Kind::kSpread ? 0 : 1;
    }
  }
  if (op != nullptr)
    scope.check_operand_count(*op, call, operands, spreads ? std::numeric_limits<size_t>::max() : operands);
  return result;
}

Expression required_build(const Syntax& syntax, Scope& scope) {
  Expression result = compile_expression(syntax, scope);
  if (result.kind != Kind::kBuild) scope.fail_at(syntax, "expected a new node, such as Split(x, [1, 2])");
  return result;
}

void check_argument_count(const Syntax& call, const Scope& scope, size_t least, size_t most) {
  const size_t given = call.children.size() - 1;
  if (given >= least && given <= most) return;
  const size_t wanted = given < least ? least : most;
  scope.fail_at(
      call, fmt::format("'{}' takes {}, not {}", printable(call.children[0].text), counted(wanted, "argument"), given));
}

const BuiltinFunction* function_called(std::string_view name, const Module& module) {
  if (module.host_functions != nullptr) {
    for (const HostFunction& function : *module.host_functions) {
      if (function.name == name) return &function;
    }
  }
  return find_function(name);
}

Expression call(const Syntax& syntax, Scope& scope) {
  const Syntax& callee = syntax.children[0];
  if (callee.kind != Syntax::Kind::kName || Scope::names_operator(callee)) return build(syntax, scope);
  if (const Module::Named* named = scope.find_named(callee.text, Declaration::Kind::kDef)) {
    check_argument_count(syntax, scope, named->declaration->parameters.size(), named->declaration->parameters.size());
    Expression result = with_children(Kind::kDefinition, syntax, scope, 1);
    result.definition = &compile_definition(*named, scope, callee);
    return result;
  }
  if (callee.text == "several") {
    check_argument_count(syntax, scope, 2, 2);
    Expression result = make(Kind::kSeveral, syntax, scope);
    result.children = {compile_expression(syntax.children[1], scope), required_build(syntax.children[2], scope)};
    return result;
  }
  if (const BuiltinFunction* function = function_called(callee.text, scope.module())) {
    check_argument_count(syntax, scope, function->min_arguments, function->max_arguments);
    Expression result = with_children(Kind::kFunction, syntax, scope, 1);
    result.function = function;
    return result;
  }
  if (scope.find(callee.text) != kNoSlot || scope.find_argument(callee.text) != nullptr) return build(syntax, scope);
  std::vector<std::string_view> candidates = function_names();
  for (const auto& [defined, named] : scope.module().named) candidates.push_back(defined);
  if (const Dialect* dialect = find_dialect(scope.module().dialect)) {
    for (const std::string_view op : dialect->op_names()) candidates.push_back(op);
  }
  const bool is_pattern = scope.find_named(callee.text, Declaration::Kind::kPattern) != nullptr;
  scope.fail_at(
      callee, fmt::format("there is no function '{}'", printable(callee.text)),
      is_pattern ? "a pattern only matches; to build nodes, write a 'def'" : did_you_mean(callee.text, candidates));
}

Expression list(const Syntax& syntax, Scope& scope) {
  Expression result = make(Kind::kList, syntax, scope);
  Term::List constants;
  for (const Syntax& item : syntax.children) {
    const Expression& compiled = result.children.emplace_back(element(item, scope));
    if (compiled.kind == Kind::kLiteral) constants.push_back(compiled.literal);
  }
  return constants.size() == result.children.size() ? literal(std::move(constants), syntax, scope) : std::move(result);
}

Expression comprehension(const Syntax& syntax, Scope& scope) {
  Expression result = make(Kind::kComprehension, syntax, scope);
  Expression source = compile_expression(syntax.children[1], scope);
  result.slot = scope.add(syntax, syntax.text);
  result.children.push_back(element(syntax.children[0], scope));
  result.children.push_back(std::move(source));
  if (syntax.children.size() > 2) result.children.push_back(compile_expression(syntax.children[2], scope));
  scope.forget_last();
  return result;
}

Expression operation(const Syntax& syntax, Scope& scope) {
  if (syntax.text == "and") return with_children(Kind::kAnd, syntax, scope);
  if (syntax.text == "or") return with_children(Kind::kOr, syntax, scope);
  if (syntax.text == "??") return with_children(Kind::kOrElse, syntax, scope);
  if (syntax.text == "-" && syntax.children.size() == 1 && syntax.children[0].kind == Syntax::Kind::kNumber) {
    return literal(number({Syntax::Kind::kNumber, syntax.span, "-" + syntax.children[0].text, {}}, scope), syntax,
                   scope);
  }
  return applied(syntax.text, syntax, scope);
}

/// Splits "stride {s}; the limit is 3" into texts and variables.
std::vector<Expression> reason(const Syntax& text, Scope& scope) {
  std::vector<Expression> pieces;
  for (std::string_view rest = text.text; !rest.empty();) {
    const size_t open = rest.find('{');
    const size_t close = rest.find('}', open);
    pieces.push_back(literal(std::string(close == std::string_view::npos ? rest : rest.substr(0, open)), text, scope));
    if (close == std::string_view::npos) break;
    pieces.push_back(
        name({Syntax::Kind::kName, text.span, std::string(rest.substr(open + 1, close - open - 1)), {}}, scope));
    rest.remove_prefix(close + 1);
  }
  return pieces;
}

Clause let(const Syntax& syntax, Scope& scope) {
  Clause clause;
  clause.expression = compile_expression(syntax.children.back(), scope);
  const std::span<const Syntax> names = std::span(syntax.children).first(syntax.children.size() - 1);
  if (names.size() > 1 && clause.expression.kind == Kind::kBuild) {
    Expression several = make(Kind::kSeveral, syntax, scope);
    several.children = {literal(Dim(std::ssize(names)), syntax, scope), std::move(clause.expression)};
    clause.expression = std::move(several);
  }
  for (const Syntax& each : names) {
    if (each.text != "_" && scope.find(each.text) != kNoSlot) {
      scope.fail_at(each, fmt::format("'{}' is already bound", printable(each.text)), "choose another name");
    }
    clause.slots.push_back(scope.add(each, each.text));
  }
  return clause;
}

}  // namespace

Expression compile_expression(const Syntax& syntax, Scope& scope) {
  switch (syntax.kind) {
    case Syntax::Kind::kName: return name(syntax, scope);
    case Syntax::Kind::kNumber: return literal(number(syntax, scope), syntax, scope);
    case Syntax::Kind::kString: return literal(syntax.text, syntax, scope);
    case Syntax::Kind::kList: return list(syntax, scope);
    case Syntax::Kind::kCall: return call(syntax, scope);
    case Syntax::Kind::kOperator: return operation(syntax, scope);
    case Syntax::Kind::kIf: return with_children(Kind::kIf, syntax, scope);
    case Syntax::Kind::kIndex: return applied("[]", syntax, scope);
    case Syntax::Kind::kSlice: return applied("[:]", syntax, scope);
    case Syntax::Kind::kComprehension: return comprehension(syntax, scope);
    case Syntax::Kind::kResult: {
      Expression result = applied(".", syntax, scope);
      if (result.children[0].kind == Kind::kBuild) {
        scope.fail_at(syntax, "a new node must say how many outputs it has",
                      "write 'let a, b = Split(...)' or 'several(n, Split(...))'");
      }
      result.children.push_back(literal(number(syntax, scope), syntax, scope));
      return result;
    }
    case Syntax::Kind::kLike: {
      Expression result = make(Kind::kLike, syntax, scope);
      result.children = {required_build(syntax.children[0], scope), compile_expression(syntax.children[1], scope)};
      return result;
    }
    case Syntax::Kind::kKeyword:
    case Syntax::Kind::kRest: scope.fail_at(syntax, "only operators have attributes");
    default: scope.fail_at(syntax, "expected an expression");
  }
}

std::vector<Clause> compile_clauses(std::span<const Syntax> clauses, Scope& scope) {
  std::vector<Clause> result;
  for (const Syntax& syntax : clauses) {
    if (syntax.kind == Syntax::Kind::kLet) {
      result.push_back(let(syntax, scope));
      continue;
    }
    result.push_back({compile_expression(syntax.children[0], scope), {}, {}});
    if (syntax.children.size() > 1) result.back().reason = reason(syntax.children[1], scope);
  }
  return result;
}

const Definition& compile_definition(const Module::Named& named, const Scope& user, const Syntax& use) {
  auto& definitions = named.module->definitions;
  if (const auto found = definitions.find(named.declaration); found != definitions.end()) return found->second;
  const Expansion expansion(named, user, use);
  std::vector<std::string_view> frame;
  Scope scope(*named.module, frame);
  for (const Syntax& parameter : named.declaration->parameters) scope.add(parameter, parameter.text);
  Definition definition;
  definition.clauses = compile_clauses(named.declaration->clauses, scope);
  definition.result = compile_expression(named.declaration->results[0], scope);
  definition.slot_count = frame.size();
  return definitions.emplace(named.declaration, std::move(definition)).first->second;
}

}  // namespace regraft
