#include "engine/evaluator.h"

#include <algorithm>
#include <array>
#include <utility>

#include "lang/comparison.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

using Kind = Expression::Kind;

constexpr Term::Unknown kUnknown;
constexpr int64_t kMostSteps = 20'000'000;
constexpr int64_t kMostResults = 100'000;

/// These bound every walk over a list, whose inner lists may be shared.
constexpr int kDeepestList = 100;
constexpr int64_t kMostItems = int64_t{1} << 22;
constexpr int64_t kItemsPerStep = 16;

/// An error that already says where in the rule it arose.
class LocatedError : public Error {
 public:
  using Error::Error;
};

template <typename Action>
auto at(const Location& location, const Action& action) {
  try {
    return action();
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    throw LocatedError(location.source->diagnostic(location.span, error.what()));
  }
}

bool is_comparison(const Expression& expression) {
  static constexpr std::string_view kSymbols[] = {"==", "!=", "<", "<=", ">", ">=", "in"};
  return expression.kind == Kind::kFunction && std::ranges::count(kSymbols, expression.function->name) > 0;
}

void put(Term::Attributes& attributes, Attribute attribute, bool overrides) {
  const auto found = std::ranges::find(attributes, attribute.name, &Attribute::name);
  if (found == attributes.end()) {
    attributes.push_back(std::move(attribute));
  } else if (overrides) {
    *found = std::move(attribute);
  }
}

void spend(int64_t& steps, int64_t more) {
  if ((steps += more) > kMostSteps) fail("one attempt of a rule may take {} steps at most", kMostSteps);
}

/// Counts the items at all depths, and stops soon after `kMostItems`.
void count_items(const Term::List& list, int depth, int64_t& count) {
  if (depth > kDeepestList) fail("lists may nest {} deep at most", kDeepestList);
  count += std::ssize(list);
  for (const Term& item : list) {
    const auto* inner = item.get<Term::List>();
    if (inner != nullptr && count <= kMostItems) count_items(*inner, depth + 1, count);
  }
}

}  // namespace

Term Evaluator::evaluate(const Expression& expression, Frame frame) {
  if (expression.kind == Kind::kLiteral) return expression.literal;
  if (expression.kind == Kind::kVariable) return frame[static_cast<size_t>(expression.slot)];
  return at(expression.location, [&] {
    Term value = compute(expression, frame);
    int64_t items = 0;
    if (const auto* list = value.get<Term::List>()) count_items(*list, 1, items);
    spend(steps_, 1 + items / kItemsPerStep);
    if (items > kMostItems) value = kUnknown;
    return value;
  });
}

std::vector<Term> Evaluator::results_of(const Rule& rule, Frame frame) {
  std::vector<Term> results;
  for (const Expression& result : rule.results) results.push_back(evaluate(result, frame));
  return results;
}

bool Evaluator::equals(const Term& term, const Expression& expression, Frame frame) {
  return at(expression.location, [&] { return equal(term, evaluate(expression, frame)) == Answer::kYes; });
}

Term Evaluator::compute(const Expression& expression, Frame frame) {
  const std::vector<Expression>& parts = expression.children;
  switch (expression.kind) {
    case Kind::kFunction: return call_function(expression, frame);
    case Kind::kDefinition: return call_definition(expression, frame);
    case Kind::kBuild: return build(expression, frame, std::nullopt);
    case Kind::kLike: return build_like(expression, frame);
    case Kind::kAnd: return connect(expression, frame, Answer::kNo);
    case Kind::kOr: return connect(expression, frame, Answer::kYes);
    case Kind::kComprehension: return comprehend(expression, frame);
    case Kind::kSeveral: {
      const auto count = evaluate(parts[0], frame).to_integer();
      return count > 0 && count <= kMostResults ? build(parts[1], frame, *count) : kUnknown;
    }
    case Kind::kList: {
      Term::List items;
      const bool known = std::ranges::all_of(parts, [&](const Expression& item) { return append(item, frame, items); });
      return known ? Term(std::move(items)) : kUnknown;
    }
    case Kind::kOrElse: {
      Term first = evaluate(parts[0], frame);
      return first.is_none() ? evaluate(parts[1], frame) : first;
    }
    case Kind::kIf: {
      const Answer condition = evaluate(parts[0], frame).truth();
      return condition == Answer::kUnknown ? kUnknown : evaluate(parts[condition == Answer::kYes ? 1 : 2], frame);
    }
    default: fail("this has no value of its own");
  }
}

Term Evaluator::call_function(const Expression& call, Frame frame) {
  std::array<Term, 3> few;
  Term::List many(call.children.size() > few.size() ? call.children.size() : 0);
  const std::span<Term> arguments = many.empty() ? std::span(few).first(call.children.size()) : std::span(many);
  for (size_t i = 0; i < arguments.size(); ++i) {
    arguments[i] = evaluate(call.children[i], frame);
    if (arguments[i].is_unknown() && !call.function->sees_unknown) return kUnknown;
  }
  if (call.function->call == nullptr) return static_cast<const HostFunction*>(call.function)->body(arguments);
  return call.function->call(arguments, builder_);
}

Term Evaluator::call_definition(const Expression& call, Frame frame) {
  Term::List inner(call.definition->slot_count);
  for (size_t i = 0; i < call.children.size(); ++i) inner[i] = evaluate(call.children[i], frame);
  const Clause* failed = run(call.definition->clauses, inner);
  if (failed == nullptr) return evaluate(call.definition->result, inner);
  if (!failed->reason.empty()) builder_.fail_with(explain(*failed, inner));
  return kUnknown;
}

Term Evaluator::connect(const Expression& expression, Frame frame, Answer deciding) {
  const Answer first = evaluate(expression.children[0], frame).truth();
  if (first == deciding) return first;
  const Answer second = evaluate(expression.children[1], frame).truth();
  return second == deciding || first != Answer::kUnknown ? second : first;
}

bool Evaluator::append(const Expression& item, Frame frame, Term::List& items) {
  if (item.kind != Kind::kSpread) {
    items.push_back(evaluate(item, frame));
    return true;
  }
  const Term list = evaluate(item.children[0], frame).to_list();
  if (list.is_unknown()) return false;
  spend(steps_, std::ssize(*list.get<Term::List>()));
  items.insert(items.end(), list.get<Term::List>()->begin(), list.get<Term::List>()->end());
  return true;
}

Term Evaluator::comprehend(const Expression& expression, Frame frame) {
  const Term source = evaluate(expression.children[1], frame).to_list();
  if (source.is_unknown()) return kUnknown;
  Term::List items;
  items.reserve(source.get<Term::List>()->size());
  for (const Term& item : *source.get<Term::List>()) {
    spend(steps_, 1);
    frame[static_cast<size_t>(expression.slot)] = item;
    const Answer wanted =
        expression.children.size() > 2 ? evaluate(expression.children[2], frame).truth() : Answer::kYes;
    if (wanted == Answer::kUnknown || (wanted == Answer::kYes && !append(expression.children[0], frame, items)))
      return kUnknown;
  }
  return items;
}

bool Evaluator::add_attribute(const Op& op, const Expression& part, Frame frame, Term::Attributes& attributes) {
  const Term value = evaluate(part.children[0], frame);
  if (value.is_none() || value.is_unknown()) return value.is_none();
  if (part.kind == Kind::kAttributes) {
    if (value.get<Term::Attributes>() == nullptr) fail("expected attributes after '**', found {}", to_string(value));
    for (const Attribute& attribute : *value.get<Term::Attributes>()) put(attributes, attribute, false);
    return true;
  }
  const AttributeSpec* spec = op.find_attribute(part.name);
  auto converted =
      at(part.location, [&] { return value.to_attribute(spec != nullptr ? std::optional(spec->kind) : std::nullopt); });
  if (!converted) return false;
  put(attributes, {std::string(part.name), *std::move(converted)}, true);
  return true;
}

Term Evaluator::build(const Expression& call, Frame frame, std::optional<size_t> result_count) {
  const Term callee = evaluate(call.children[0], frame);
  if (callee.is_unknown() || callee.is_none()) return kUnknown;
  if (callee.get<const Op*>() == nullptr) fail("expected an operator, found {}", to_string(callee));
  const Op& op = **callee.get<const Op*>();
  Term::List operands;
  Term::Attributes attributes;
  for (const Expression& part : std::span(call.children).subspan(1)) {
    const bool is_attribute = part.kind == Kind::kAttribute || part.kind == Kind::kAttributes;
    if (is_attribute ? add_attribute(op, part, frame, attributes) : append(part, frame, operands)) {
      if (operands.empty() || !operands.back().is_unknown()) continue;
    }
    builder_.fail_with(fmt::format("'{}' is not known", (is_attribute ? part.children[0] : part).location.text()));
    return kUnknown;
  }
  const std::vector<Value*> results =
      builder_.build(op, operands, std::move(attributes), result_count.value_or(std::max(op.min_results, 1)));
  if (results.empty()) return kUnknown;
  return result_count ? Term(Term::List(results.begin(), results.end())) : Term(results[0]);
}

Term Evaluator::build_like(const Expression& expression, Frame frame) {
  const Term model = evaluate(expression.children[1], frame);
  Term built = model.is_unknown() ? model : evaluate(expression.children[0], frame);
  if (built.is_unknown()) return kUnknown;
  Type& type = built.require_value().type;
  Type stated = model.require_value().type;
  const auto quantization = std::exchange(stated.quantization, type.quantization);
  if (equal(type, stated) == Answer::kNo) {
    builder_.fail_with(
        fmt::format("'{}' has the type {}", expression.children[0].location.text(), printable(to_string(type))));
    return kUnknown;
  }
  refine(stated, type);
  type = std::move(stated);
  type.quantization = quantization;
  return built;
}

bool Evaluator::holds(const Clause& clause, Frame frame) {
  const Term value = evaluate(clause.expression, frame);
  if (clause.slots.empty()) return value.truth() == Answer::kYes;
  if (clause.slots.size() == 1) {
    frame[static_cast<size_t>(clause.slots[0])] = value;
    return true;
  }
  const Term list = value.to_list();
  if (list.is_unknown() || list.get<Term::List>()->size() != clause.slots.size()) return false;
  for (size_t i = 0; i < clause.slots.size(); ++i)
    frame[static_cast<size_t>(clause.slots[i])] = (*list.get<Term::List>())[i];
  return true;
}

const Clause* Evaluator::run(std::span<const Clause> clauses, Frame frame) {
  for (const Clause& clause : clauses) {
    if (!at(clause.expression.location, [&] { return holds(clause, frame); })) return &clause;
  }
  return nullptr;
}

std::string Evaluator::explain(const Clause& clause, Frame frame) {
  std::string text;
  for (const Expression& piece : clause.reason) {
    const Term value = evaluate(piece, frame);
    text += value.get<std::string>() != nullptr ? printable(value.require_string()) : to_string(value);
  }
  if (!clause.reason.empty()) return text;
  const Expression* part = &clause.expression;
  if (!clause.slots.empty()) return fmt::format("'{}' is not a list of {}", part->location.text(), clause.slots.size());
  while (part->kind == Kind::kAnd)
    part = &part->children[evaluate(part->children[0], frame).truth() == Answer::kYes ? 1 : 0];
  text = fmt::format("'{}' is {}", part->location.text(),
                     evaluate(*part, frame).is_unknown() ? "not known to hold" : "false");
  for (const Expression& side : part->children) {
    if (is_comparison(*part) && side.kind != Kind::kLiteral)
      text += fmt::format("; {} is {}", side.location.text(), to_string(evaluate(side, frame)));
  }
  return text;
}

}  // namespace regraft
