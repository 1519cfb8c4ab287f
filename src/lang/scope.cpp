#include "lang/scope.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ir/dialect.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr std::array<std::string_view, 7> kReservedNames = {"_", "const", "none", "true", "false", "inf", "nan"};
constexpr size_t kDeepestExpansion = 32;

}  // namespace

Slot Scope::find(std::string_view name) const {
  for (size_t i = variables_.size(); i-- > 0;) {
    if (variables_[i].first == name) return variables_[i].second;
  }
  return kNoSlot;
}

Slot Scope::add(const Syntax& place, std::string_view name) {
  if (std::ranges::count(kReservedNames, name) > 0 && name != "_")
    fail_at(place, fmt::format("'{}' cannot name a value", name));
  if (names_operator({Syntax::Kind::kName, {}, std::string(name), {}})) {
    fail_at(place, fmt::format("'{}' cannot name a value", printable(name)),
            "a variable starts with a lower-case letter and has no dot");
  }
  frame_.push_back(is_outermost_ && name != "_" ? name : "");
  return variables_.emplace_back(name, static_cast<Slot>(frame_.size() - 1)).second;
}

Slot Scope::find_or_add(const Syntax& place, std::string_view name) {
  if (name == "_") return kNoSlot;
  const Slot slot = find(name);
  return slot != kNoSlot ? slot : add(place, name);
}

void Scope::forget_last() {
  frame_[static_cast<size_t>(variables_.back().second)] = "";
  variables_.pop_back();
}

const Scope::Argument* Scope::find_argument(std::string_view name) const {
  const auto found = std::ranges::find(arguments, name, &Argument::parameter);
  return found == arguments.end() ? nullptr : &*found;
}

std::pair<const Syntax*, Scope*> Scope::resolve(const Syntax& name) {
  const Argument* argument = name.kind == Syntax::Kind::kName ? find_argument(name.text) : nullptr;
  if (argument == nullptr || find(name.text) != kNoSlot) return {&name, this};
  const Syntax& passed = *argument->syntax;
  const bool is_variable = passed.kind == Syntax::Kind::kName && !names_operator(passed) &&
                           std::ranges::count(kReservedNames, passed.text) == 0 &&
                           argument->scope->find_named(passed.text, Declaration::Kind::kPattern) == nullptr &&
                           !passed.is_name("unary") && !passed.is_name("binary") && !passed.is_name("elementwise");
  return is_variable ? argument->scope->resolve(passed) : std::pair(&name, this);
}

const Module::Named* Scope::find_named(std::string_view name, Declaration::Kind kind) const {
  const auto found = module_.named.find(name);
  return found != module_.named.end() && found->second.declaration->kind == kind ? &found->second : nullptr;
}

bool Scope::names_operator(const Syntax& syntax) {
  if (syntax.kind != Syntax::Kind::kName) return syntax.kind == Syntax::Kind::kString;
  return (syntax.text[0] >= 'A' && syntax.text[0] <= 'Z') || syntax.text.find('.') != std::string::npos;
}

const Op& Scope::resolve_operator(const Syntax& syntax) const {
  const std::string_view text = syntax.text;
  const size_t dot = text.rfind('.');
  const std::string_view domain = dot == std::string_view::npos ? module_.dialect : text.substr(0, dot);
  const std::string_view name = text.substr(dot + 1);
  const Dialect* dialect = find_dialect(domain);
  if (dialect != nullptr && syntax.kind != Syntax::Kind::kString && dialect->find_op(name) == nullptr) {
    const std::string guess = did_you_mean(name, dialect->op_names());
    fail_at(syntax, fmt::format("{} has no operator '{}'", domain, printable(name)),
            guess.empty()
                ? fmt::format("a custom operator is written with its domain, as in my.domain.{}", printable(name))
                : guess);
  }
  return resolve_op(domain, name);
}

void Scope::check_attribute(const Op& op, const Syntax& keyword) const {
  if (op.dialect == nullptr || op.find_attribute(keyword.text) != nullptr) return;
  std::vector<std::string_view> names;
  std::string help;
  for (const AttributeSpec& spec : op.attributes) {
    names.push_back(spec.name);
    help += fmt::format("{}{}", help.empty() ? "its attributes are " : ", ", spec.name);
  }
  if (help.empty()) help = "it has no attributes";
  if (op.max_operands > 1) help += "; what the newest version takes as an operand is an operand in a rule";
  fail_at(keyword, fmt::format("{} has no attribute '{}'", op.name, printable(keyword.text)),
          closest(keyword.text, names) ? did_you_mean(keyword.text, names) : help);
}

void Scope::check_operand_count(const Op& op, const Syntax& call, size_t least, size_t most) const {
  const auto fewest = static_cast<size_t>(op.min_operands);
  const auto all = static_cast<size_t>(op.max_operands);
  if (op.dialect == nullptr || (most >= fewest && least <= all)) return;
  fail_at(call,
          fmt::format("{} takes {}{}, not {}", op.name, fewest == all ? "" : (most < fewest ? "at least " : "at most "),
                      counted(most < fewest ? fewest : all, "operand"), most < fewest ? most : least),
          most < fewest ? "in a pattern, '_' stands for any operand and '_...' for any number of them" : "");
}

std::vector<std::string_view> Scope::bound_names() const {
  std::vector<std::string_view> names;
  for (const auto& [name, slot] : variables_) {
    if (name != "_" && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

Expansion::Expansion(const Module::Named& named, const Scope& user, const Syntax& use) : module_(*named.module) {
  // A pattern may be used within its own argument, so only the depth tells recursion.
  if (module_.open.size() >= kDeepestExpansion) {
    const bool recursive = std::ranges::count(module_.open, named.declaration) > 1;
    user.fail_at(use,
                 recursive ? fmt::format("'{}' uses itself", printable(named.declaration->name.text))
                           : fmt::format("definitions nest deeper than the limit of {}", kDeepestExpansion),
                 recursive ? "definitions cannot recurse; a chain of operators is written Op+(x)" : "");
  }
  module_.open.push_back(named.declaration);
}

}  // namespace regraft
