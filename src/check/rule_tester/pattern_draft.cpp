#include "check/rule_tester/pattern_draft.h"

#include <algorithm>

#include "support/error.h"

namespace regraft::tester {
namespace {

using Kind = Pattern::Kind;

constexpr int64_t kLongestList = 3;
constexpr int kMostFixedOperands = 16;

const Pattern& any_value() {
  static const Pattern kAny;
  return kAny;
}

bool is_flexible(const Pattern* pattern) {
  return pattern->kind == Kind::kOptional || pattern->kind == Kind::kVariadic;
}

bool leaves_type_open(const Pattern& pattern, const Frame& frame) {
  if (pattern.kind == Kind::kBind) return !frame[pattern.slot] && leaves_type_open(*pattern.children[0], frame);
  if (pattern.kind == Kind::kGuarded) return leaves_type_open(*pattern.children[0], frame);
  return pattern.kind <= Kind::kNear;
}

std::optional<AttributeValue> to_attribute(const Term& term, const AttributeSpec* spec, const Wish& wish) {
  if (term.is_none()) return std::nullopt;
  try {
    if (spec == nullptr) return term.to_attribute(std::nullopt);
    if (spec->kind != AttributeKind::kTensor || term.value() != nullptr) return term.to_attribute(spec->kind);
    const Tensor tensor = term.to_tensor(wish.dtype);
    return tensor ? std::optional<AttributeValue>(tensor.reshaped({tensor.size()})) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<Term> fixed_term(const TermPattern& pattern, const Frame& frame, Dice& dice) {
  if (pattern.slot != kNoSlot && frame[pattern.slot]) return frame[pattern.slot];
  const int64_t choice = dice.below(std::ssize(pattern.equal_to) + std::ssize(pattern.near));
  if (choice < std::ssize(pattern.near)) return Term::Real{static_cast<float>(pattern.near[choice])};
  if (pattern.equal_to.empty()) return std::nullopt;
  const Expression& expression = pattern.equal_to[choice - pattern.near.size()];
  return expression.kind == Expression::Kind::kLiteral ? std::optional(expression.literal) : std::nullopt;
}

PatternDraft::PatternDraft(Theme& shared, const Op& made, const Wish& wished, const Pattern& call, Frame& frame,
                           OperandSource& source)
    : Draft(shared, made, wished), call_(call), frame_(frame), source_(source) {
  if (call.kind == Kind::kCall) {
    const auto parts = std::span(call.children).subspan(1);
    for (size_t i = 0; i < parts.size(); ++i) {
      add_places(*parts[i],
                 std::ssize(parts.subspan(i + 1)) - std::ranges::count_if(parts.subspan(i + 1), is_flexible));
    }
  } else {
    const int64_t most = std::min<int64_t>(op.max_operands, op.min_operands + 2);
    add_list(any_value(), kNoSlot, call.index >= 0 ? call.index : dice.between(op.min_operands, most));
  }
  if (op.has(Op::kCommutative) && !theme.subject.rule->has(Rule::kOrdered) && dice.percent(30)) dice.shuffle(places_);
  while (!places_.empty() && places_.back().pattern == nullptr) places_.pop_back();
  operands_.resize(places_.size());
  for (Place& place : places_) {
    place.is_free = place.pattern != nullptr && place.given == nullptr && leaves_type_open(*place.pattern, frame_);
  }
  if (call.kind != Kind::kCall || call.slot == kNoSlot || !frame_[call.slot]) return;
  if (const auto* earlier = frame_[call.slot]->get<Term::Attributes>()) attributes_ = *earlier;
  for (const AttributeSpec& spec : op.attributes) {
    const bool is_mentioned = std::ranges::count(call.attributes, spec.name, &Pattern::AttributePattern::name) > 0;
    if (!is_mentioned) decided_.emplace_back(spec.name);
  }
}

void PatternDraft::add_places(const Pattern& pattern, int64_t least_after) {
  const int64_t taken = std::ssize(places_) + least_after;
  const bool is_bound = pattern.slot != kNoSlot && frame_[pattern.slot];
  if (pattern.kind == Kind::kVariadic) {
    const int64_t least = std::max<int64_t>(op.min_operands - taken, 0);
    const int64_t most =
        op.max_operands <= kMostFixedOperands ? op.max_operands - taken : std::max(least, kLongestList);
    add_list(*pattern.children[0], pattern.slot, dice.between(std::max<int64_t>(least, taken == 0 ? 1 : 0), most));
  } else if (pattern.kind == Kind::kOptional) {
    const bool is_needed = taken < op.min_operands || (is("RESHAPE") && taken < 2);
    const bool is_there =
        is_bound ? !frame_[pattern.slot]->is_none() : is_needed || (taken < op.max_operands && dice.percent(60));
    places_.push_back({is_there ? pattern.children[0] : nullptr, pattern.slot});
  } else {
    const Pattern* chosen = &pattern;
    while (chosen->kind == Kind::kAlternatives) chosen = dice.among(chosen->children);
    places_.push_back({chosen->kind == Kind::kAbsent ? nullptr : chosen});
  }
}

void PatternDraft::add_list(const Pattern& item, Slot slot, int64_t count) {
  if (const auto* earlier = slot != kNoSlot && frame_[slot] ? frame_[slot]->get<Term::List>() : nullptr) {
    for (const Term& each : *earlier) places_.push_back({&item, kNoSlot, slot, each.value()});
    return;
  }
  for (; count > 0; --count) places_.push_back({&item, kNoSlot, slot});
}

bool PatternDraft::is_free(size_t index) const { return !has(index) || places_[index].is_free; }

Extents PatternDraft::operand(size_t index, const Wish& wanted) {
  if (!has(index) || has_failed_) return wanted.shape;
  const Place& place = places_[index];
  Value*& made = operands_[index];
  if (made == nullptr) made = place.given != nullptr ? place.given : source_.named(place.slot, *place.pattern, wanted);
  has_failed_ = made == nullptr;
  return has_failed_ ? wanted.shape : made->type.extents().value_or(wanted.shape);
}

std::optional<AttributeValue> PatternDraft::attribute(std::string_view name, std::optional<AttributeValue> proposal) {
  const AttributeSpec* spec = op.find_attribute(name);
  const auto mention = std::ranges::find(call_.attributes, name, &Pattern::AttributePattern::name);
  if (spec == nullptr && (op.dialect != nullptr || mention == call_.attributes.end())) return std::nullopt;
  if (std::ranges::count(decided_, name) > 0) {
    const auto earlier = std::ranges::find(attributes_, name, &Attribute::name);
    return earlier != attributes_.end() ? std::optional(earlier->value) : std::nullopt;
  }
  decided_.emplace_back(name);
  if (mention != call_.attributes.end()) {
    if (const std::optional<Term> fixed = fixed_term(mention->value, frame_, dice))
      proposal = to_attribute(*fixed, spec, wish);
  }
  if (proposal && spec != nullptr && kind_of(*proposal) != spec->kind) return std::nullopt;
  if (proposal) attributes_.push_back({std::string(name), *proposal});
  return proposal;
}

bool PatternDraft::complete() {
  for (size_t i = 0; i < places_.size(); ++i) {
    if (has(i) && operands_[i] == nullptr) return false;
  }
  const int64_t rank = !operands_.empty() && operands_[0] != nullptr ? operands_[0]->type.rank().value_or(2) : 0;
  for (const AttributeSpec& spec : op.attributes) {
    const bool is_mentioned = std::ranges::count(call_.attributes, spec.name, &Pattern::AttributePattern::name) > 0;
    const bool is_written = spec.required || dice.percent(is_mentioned ? 65 : 30);
    attribute(spec.name, is_written ? propose_attribute(theme, op, spec, rank) : std::nullopt);
  }
  for (const auto& mention : call_.attributes) attribute(mention.name, std::nullopt);
  return true;
}

void PatternDraft::bind(const Node& node) {
  const auto bind_new = [this](Slot slot, const Term& term) {
    if (slot != kNoSlot && !frame_[slot]) frame_[slot] = term;
  };
  for (const Place& place : places_) {
    Term::List items;
    for (size_t i = 0; i < places_.size() && place.list != kNoSlot; ++i) {
      if (places_[i].list == place.list) items.emplace_back(operands_[i]);
    }
    bind_new(place.list, std::move(items));
  }
  if (call_.kind != Kind::kCall) return;
  for (const Pattern* part : std::span(call_.children).subspan(1)) {
    if (is_flexible(part)) bind_new(part->slot, part->kind == Kind::kOptional ? Term() : Term::List());
  }
  Term::Attributes rest = node.attributes;
  for (const auto& [name, wanted] : call_.attributes) {
    if (wanted.slot != kNoSlot) bind_new(wanted.slot, Term::attribute_of(node, name));
    std::erase_if(rest, [mentioned = name](const Attribute& each) { return each.name == mentioned; });
  }
  bind_new(call_.slot, std::move(rest));
}

}  // namespace regraft::tester
