#include "engine/matcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/model.h"
#include "lang/comparison.h"
#include "support/text.h"

namespace regraft {
namespace {

using Kind = Pattern::Kind;

/// Bounds the stack. A link of a chain takes three levels.
constexpr int kDeepestSearch = 3 * Rule::kUnboundedDepth + 100;
constexpr int64_t kMostSteps = 2'000'000;

bool is_flexible(const Pattern* pattern) {
  return pattern->kind == Kind::kOptional || pattern->kind == Kind::kVariadic;
}

/// A quick test that never refuses a match.
bool may_match(const Pattern& pattern, const Value* subject, int depth = 0) {
  // A pattern may lead back to itself.
  if (depth > 5) return true;
  switch (pattern.kind) {
    case Kind::kBind:
    case Kind::kBindOperator:
    case Kind::kCall:
    case Kind::kTyped:
    case Kind::kTest:
    case Kind::kGuarded: return may_match(*pattern.children[0], subject, depth + 1);
    case Kind::kAlternatives:
      return std::ranges::any_of(pattern.children,
                                 [&](const Pattern* part) { return may_match(*part, subject, depth + 1); });
    case Kind::kConstant:
    case Kind::kLiteral: return subject != nullptr && subject->constant;
    case Kind::kOperator:
      return subject != nullptr && subject->producer() != nullptr &&
             (pattern.op == nullptr || pattern.op == &subject->producer()->op());
    default: return true;
  }
}

/// The operands in any order are allowed for plain patterns and one `...` at most.
bool can_permute(const Node& node, std::span<const Pattern* const> patterns) {
  const auto flexible = std::ranges::count_if(patterns, is_flexible);
  return node.op().has(Op::kCommutative) && node.operand_count() >= 2 && node.operand_count() <= 64 &&
         (flexible == 0 || (flexible == 1 && (*std::ranges::find_if(patterns, is_flexible))->kind == Kind::kVariadic));
}

bool same_term(const Term& a, const Term& b) {
  const auto* left = a.get<Term::List>();
  const auto* right = b.get<Term::List>();
  if (left != nullptr && right != nullptr) return std::ranges::equal(*left, *right, same_term);
  if (a.value() == nullptr || b.value() == nullptr) return equal(a, b) == Answer::kYes;
  return a.value() == b.value() || (a.value()->constant && b.value()->constant && a.value()->type == b.value()->type &&
                                    identical(a.value()->constant, b.value()->constant));
}

std::string describe(Value* value) {
  if (value == nullptr) return "no operand";
  if (value->constant) return "the constant " + to_string(Term(value));
  if (value->producer() == nullptr) return fmt::format("the input '{}'", printable(value->name));
  return (value->result_index() == 0 ? "" : fmt::format("output {} of ", value->result_index())) +
         describe(*value->producer());
}

}  // namespace

bool Matcher::match(const Rule& rule, Value& root, Acceptor accept) {
  match_.rule = &rule;
  match_.roots.assign(1, &root);
  match_.frame.assign(rule.slot_names.size(), Term());
  match_.nodes.clear();
  match_.leaves.clear();
  is_bound_.assign(rule.slot_names.size(), false);
  trail_.clear();
  calls_.clear();
  depth_ = 0;
  steps_ = 0;
  axis_rank_ = 0;
  builder_.begin(rule, *root.producer(), match_.nodes);
  evaluator_.reset_steps();
  return value(*rule.roots[0], &root,
               [&] { return next_root([&] { return conditions(rule.clauses, [&] { return accept(match_); }); }); });
}

bool Matcher::match(const Rule& rule, Node& node, Acceptor accept) {
  return std::ranges::any_of(node.results(),
                             [&](Value* result) { return result != nullptr && match(rule, *result, accept); });
}

bool Matcher::conditions(std::span<const Clause> clauses, Next next) {
  builder_.forget_effects();
  const Clause* failed = evaluator_.run(clauses, match_.frame);
  if (failed == nullptr && next()) return true;
  if (failed != nullptr) {
    const int passed = static_cast<int>(failed - clauses.data()) + 1;
    depth_ += passed;
    // A condition without a reason of its own takes that of a definition which failed.
    const bool inherits = failed->reason.empty() && !builder_.failure().empty();
    miss([&] { return inherits ? builder_.failure() : evaluator_.explain(*failed, match_.frame); },
         inherits || !failed->reason.empty());
    depth_ -= passed;
  }
  for (const Clause& clause : clauses) {
    for (const Slot slot : clause.slots) match_.frame[static_cast<size_t>(slot)] = {};
  }
  return false;
}

void Matcher::count_step() {
  if (++steps_ <= kMostSteps) return;
  const Location& location = match_.rule->location;
  location.source->fail_at(
      location.span, fmt::format("matching at {} takes more than {} steps", describe(match_.roots[0]), kMostSteps),
      "the pattern can match in too many ways; make its operands more specific");
}

bool Matcher::value(const Pattern& pattern, Value* subject, Next next) {
  count_step();
  if (depth_ >= kDeepestSearch) return miss([] { return std::string("the match is deeper than the limit"); });
  const Checkpoint before = checkpoint();
  ++depth_;
  const bool matched = dispatch(pattern, subject, next);
  --depth_;
  return matched || roll_back(before);
}

bool Matcher::dispatch(const Pattern& pattern, Value* subject, Next next) {
  const auto& parts = pattern.children;
  if (!calls_.empty() && subject != nullptr && subject->is_input()) return outside(pattern, *subject, next);
  if (pattern.kind == Kind::kAlternatives) {
    const int64_t rank = axis_rank_;
    return std::ranges::any_of(parts,
                               [&](const Pattern* part) { return axis_rank_ = rank, value(*part, subject, next); });
  }
  if (pattern.kind == Kind::kBind)
    return bind(pattern.slot, subject, pattern.location) && value(*parts[0], subject, next);
  if (pattern.kind == Kind::kGuarded)
    return value(*parts[0], subject, [&] { return conditions(pattern.clauses, next); });
  if ((subject == nullptr) != (pattern.kind == Kind::kAbsent)) return miss(pattern, subject);
  switch (pattern.kind) {
    case Kind::kAbsent: return next();
    case Kind::kAny:
      if (calls_.empty()) match_.leaves.push_back(subject);
      return next();
    case Kind::kConstant:
    case Kind::kLiteral:
    case Kind::kNear: return literal(pattern, *subject) ? next() : miss(pattern, subject);
    case Kind::kOperator: return enter(pattern, *subject) && next();
    case Kind::kCall: return call(pattern, *subject, next);
    case Kind::kTyped:
      return value(*parts[0], subject, [&] {
        const Checkpoint before = checkpoint();
        return (typed(pattern, *subject) && next()) || roll_back(before);
      });
    case Kind::kTest:
      return value(*parts[0], subject, [&] { return pattern.test(*subject) ? next() : miss(pattern, subject); });
    case Kind::kInside: return value(*parts[0], subject, [&] { return inside(*parts[1], *subject, next); });
    case Kind::kDominates: return value(*parts[2], subject, [&] { return dominated(pattern, *subject, next); });
    case Kind::kBindOperator:
      if (subject->producer() == nullptr) return miss(pattern, subject);
      return bind(pattern.slot, &subject->producer()->op(), pattern.location) && value(*parts[0], subject, next);
    case Kind::kResult:
      // A negative index stands for any result.
      if (subject->producer() == nullptr ||
          (pattern.index >= 0 && std::cmp_not_equal(subject->result_index(), pattern.index)))
        return miss(pattern, subject);
      return value(*parts[0], subject->producer()->result(), next);
    default: return miss(pattern, subject);
  }
}

bool Matcher::bind(Slot slot, const Term& term, const Location& location) {
  if (slot == kNoSlot) return true;
  Term& bound = match_.frame[static_cast<size_t>(slot)];
  if (is_bound_[static_cast<size_t>(slot)]) {
    return same_term(bound, term) || miss([&] {
             return fmt::format("'{}' stands for {} already, and not for {}", location.text(), to_string(bound),
                                to_string(term));
           });
  }
  bound = term;
  is_bound_[static_cast<size_t>(slot)] = true;
  trail_.push_back(slot);
  return true;
}

bool Matcher::roll_back(Checkpoint checkpoint) {
  for (; trail_.size() > checkpoint.bindings; trail_.pop_back()) {
    is_bound_[static_cast<size_t>(trail_.back())] = false;
    match_.frame[static_cast<size_t>(trail_.back())] = {};
  }
  match_.nodes.resize(checkpoint.nodes);
  match_.leaves.resize(checkpoint.leaves);
  return false;
}

bool Matcher::literal(const Pattern& pattern, Value& subject) {
  if (!subject.constant || pattern.kind == Kind::kConstant) return static_cast<bool>(subject.constant);
  if (subject.constant.dtype() == DType::kString) return false;
  if (pattern.kind == Kind::kNear) return approximately(&subject, pattern.literal.get<Term::Real>()->value);
  const auto* list = pattern.literal.get<Term::List>();
  if (list != nullptr && std::ssize(*list) != subject.constant.size()) return false;
  return equal(&subject, axis_rank_ > 0 ? as_axes(pattern.literal, axis_rank_) : pattern.literal) == Answer::kYes;
}

bool Matcher::enter(const Pattern& pattern, Value& subject) {
  Node* node = subject.producer();
  if (node == nullptr || subject.result_index() != 0 || (pattern.op != nullptr && pattern.op != &node->op()) ||
      (node->op().traits & pattern.traits) != pattern.traits ||
      (pattern.index >= 0 && std::cmp_not_equal(node->operand_count(), pattern.index))) {
    return miss(pattern, &subject);
  }
  if (&node->graph() != (calls_.empty() ? &builder_.graph() : calls_.back()->callee->body) ||
      (node->op().has(Op::kBackEdge) && !match_.nodes.empty())) {
    return miss([&] { return describe(*node) + " lies outside the root's graph or iteration"; });
  }
  if (node->op().dialect != nullptr && node->view != Node::View::kCurrent) {
    return miss([&] { return describe(*node) + " is malformed, or does not have the newest version's meaning"; });
  }
  if (!calls_.empty()) return true;
  if (pattern.kind == Kind::kCall) {
    match_.nodes.push_back({node, &pattern});
  } else if (match_.nodes.empty() || match_.nodes.back().node != node) {
    match_.nodes.push_back({node, nullptr});
  }
  return true;
}

bool Matcher::call(const Pattern& pattern, Value& subject, Next next) {
  if (!may_match(*pattern.children[0], &subject)) return miss(*pattern.children[0], &subject);
  if (!enter(pattern, subject)) return false;
  const Node& node = *subject.producer();
  const std::span<const Pattern* const> patterns = std::span(pattern.children).subspan(1);
  const auto then_attributes = [&] {
    const Checkpoint before = checkpoint();
    return (attributes(pattern, node) && next()) || roll_back(before);
  };
  return value(*pattern.children[0], &subject, [&] {
    const bool permutes = !match_.rule->has(Rule::kOrdered) && can_permute(node, patterns);
    return permutes ? permuted(node, patterns, 0, nullptr, then_attributes)
                    : operands(node, patterns, 0, then_attributes);
  });
}

bool Matcher::operands(const Node& node, std::span<const Pattern* const> patterns, size_t position, Next next) {
  if (patterns.empty()) {
    if (position >= node.operand_count()) return next();
    return miss([&] {
      return fmt::format("{} has {} operands, and the pattern {}", describe(node), node.operand_count(), position);
    });
  }
  const Pattern& pattern = *patterns[0];
  if (pattern.kind == Kind::kVariadic) return variadic(node, patterns, position, next);
  Value* operand = node.operand(position);
  const auto rest = [&] { return operands(node, patterns.subspan(1), position + 1, next); };
  axis_rank_ = std::cmp_equal(position, node.op().axes_operand) ? axis_rank(node) : 0;
  if (pattern.kind != Kind::kOptional) return value(pattern, operand, rest);
  const Checkpoint before = checkpoint();
  return (bind(pattern.slot, operand, pattern.location) &&
          (operand == nullptr ? rest() : value(*pattern.children[0], operand, rest))) ||
         roll_back(before);
}

bool Matcher::variadic(const Node& node, std::span<const Pattern* const> patterns, size_t position, Next next) {
  const auto available = node.operands().first(node.operand_count()).subspan(std::min(position, node.operand_count()));
  const auto after = patterns.subspan(1);
  const bool takes_the_rest = std::ranges::none_of(after, is_flexible) && available.size() >= after.size();
  for (size_t count = takes_the_rest ? available.size() - after.size() : 0; count <= available.size(); ++count) {
    if (miss_ == nullptr && calls_.empty() && !after.empty() && !may_match(*after[0], node.operand(position + count)))
      continue;
    if (each(*patterns[0], available.first(count), [&] { return operands(node, after, position + count, next); }))
      return true;
  }
  return false;
}

bool Matcher::permuted(const Node& node, std::span<const Pattern* const> patterns, uint64_t taken, const Pattern* rest,
                       Next next) {
  const auto is_free = [taken](size_t i) { return ((taken >> i) & 1U) == 0; };
  if (!patterns.empty() && is_flexible(patterns[0]))
    return permuted(node, patterns.subspan(1), taken, patterns[0], next);
  if (patterns.empty() && rest != nullptr) {
    std::vector<Value*> others;
    for (size_t i = 0; i < node.operand_count(); ++i) {
      if (is_free(i)) others.push_back(node.operand(i));
    }
    return each(*rest, others, next);
  }
  const auto count = static_cast<size_t>(std::popcount(taken));
  if (patterns.empty() || count == node.operand_count()) return operands(node, patterns, count, next);
  for (size_t i = 0; i < node.operand_count(); ++i) {
    axis_rank_ = 0;
    if (is_free(i) && value(*patterns[0], node.operand(i), [&] {
          return permuted(node, patterns.subspan(1), taken | (uint64_t{1} << i), rest, next);
        })) {
      return true;
    }
  }
  return false;
}

bool Matcher::each(const Pattern& repeated, std::span<Value* const> subjects, Next next) {
  const Checkpoint before = checkpoint();
  if (repeated.slot != kNoSlot && !bind(repeated.slot, Term::List(subjects.begin(), subjects.end()), repeated.location))
    return false;
  return all(*repeated.children[0], subjects, next) || roll_back(before);
}

bool Matcher::all(const Pattern& pattern, std::span<Value* const> subjects, Next next) {
  axis_rank_ = 0;
  if (pattern.kind == Kind::kAny) {
    if (calls_.empty()) std::ranges::remove_copy(subjects, std::back_inserter(match_.leaves), nullptr);
    return next();
  }
  // Without parts there is one way to match, so a long list needs no deep stack.
  if (pattern.children.empty()) {
    return std::ranges::all_of(subjects,
                               [&](Value* subject) { return value(pattern, subject, [] { return true; }); }) &&
           next();
  }
  return subjects.empty() ? next()
                          : value(pattern, subjects[0], [&] { return all(pattern, subjects.subspan(1), next); });
}

bool Matcher::attributes(const Pattern& pattern, const Node& node) {
  for (const auto& [name, wanted] : pattern.attributes) {
    const bool matters = wanted.slot != kNoSlot || !wanted.equal_to.empty() || !wanted.near.empty();
    if (matters && !term(wanted, Term::attribute_of(node, name), name)) return false;
  }
  if (pattern.slot == kNoSlot) return true;
  Term::Attributes others;
  for (const Attribute& attribute : node.attributes) {
    if (std::ranges::count(pattern.attributes, attribute.name, &Pattern::AttributePattern::name) == 0)
      others.push_back(attribute);
  }
  return bind(pattern.slot, std::move(others), pattern.location);
}

bool Matcher::term(const TermPattern& pattern, const Term& subject, std::string_view what) {
  const bool fits = (pattern.equal_to.empty() && pattern.near.empty()) ||
                    std::ranges::any_of(pattern.near, [&](double number) { return approximately(subject, number); }) ||
                    std::ranges::any_of(pattern.equal_to, [&](const Expression& wanted) {
                      return evaluator_.equals(subject, wanted, match_.frame);
                    });
  if (fits) return bind(pattern.slot, subject, pattern.location);
  return miss([&] {
    return fmt::format("wanted {} = {}, saw {}", printable(what), pattern.location.text(), to_string(subject));
  });
}

bool Matcher::typed(const Pattern& pattern, Value& subject) {
  const Type& type = subject.type;
  const size_t variadics = std::ranges::any_of(pattern.dims, &TermPattern::variadic) ? 1 : 0;
  const size_t fixed = pattern.dims.size() - variadics;
  const bool rank_fits =
      !pattern.has_dims || (type.shape && (variadics > 0 ? type.shape->size() >= fixed : type.shape->size() == fixed));
  if (!type.is_tensor() || !rank_fits || (pattern.dtype != DType::kUnknown && pattern.dtype != type.dtype)) {
    return miss(
        [&] { return fmt::format("wanted {}, saw the type {}", pattern.location.text(), printable(to_string(type))); });
  }
  size_t axis = 0;
  for (const TermPattern& dim : pattern.dims) {
    const auto sizes = std::span(*type.shape).subspan(axis, dim.variadic ? type.shape->size() - fixed : 1);
    if (!term(dim, dim.variadic ? Term::of(sizes) : Term(sizes[0]), "size")) return false;
    axis += sizes.size();
  }
  return true;
}

bool Matcher::probe(const Pattern& pattern, Value& subject) {
  const Checkpoint before = checkpoint();
  Miss* explained = std::exchange(miss_, nullptr);
  const bool matched = value(pattern, &subject, [] { return true; });
  miss_ = explained;
  roll_back(before);
  return matched;
}

bool Matcher::miss(FunctionRef<std::string()> reason, bool is_stated) {
  if (miss_ == nullptr || (miss_->progress >= 0 && depth_ <= miss_depth_)) return false;
  miss_depth_ = depth_;
  *miss_ = {static_cast<int>(match_.nodes.size()), is_stated, reason()};
  return false;
}

bool Matcher::miss(const Pattern& wanted, Value* seen) {
  return miss([&] { return fmt::format("wanted {}, saw {}", wanted.location.text(), describe(seen)); });
}

}  // namespace regraft
