#include "lang/rule_analysis.h"

#include <algorithm>
#include <map>
#include <set>

#include "lang/comparison.h"

namespace regraft {
namespace {

using Kind = Pattern::Kind;

int depth_of(const Pattern& pattern, std::map<const Pattern*, int>& known) {
  if (pattern.kind == Kind::kDominates) return Rule::kUnboundedDepth;
  if (pattern.children.empty()) return pattern.kind == Kind::kOperator ? 1 : 0;
  // A part that is met again before its depth is known lies on a chain.
  const auto [entry, added] = known.emplace(&pattern, Rule::kUnboundedDepth);
  if (!added) return entry->second;
  int depth = 0;
  for (size_t i = 0; i < pattern.children.size(); ++i) {
    depth = std::max(depth, depth_of(*pattern.children[i], known) + (pattern.kind == Kind::kCall && i > 0 ? 1 : 0));
  }
  return entry->second = std::clamp(depth, pattern.kind == Kind::kCall ? 1 : 0, Rule::kUnboundedDepth);
}

void collect_value_slots(const Pattern& pattern, std::set<const Pattern*>& seen, std::vector<Slot>& slots) {
  if (!seen.insert(&pattern).second) return;
  if (pattern.kind == Kind::kBind && std::ranges::count(slots, pattern.slot) == 0) slots.push_back(pattern.slot);
  for (const Pattern* child : pattern.children) collect_value_slots(*child, seen, slots);
}

/// Decides conservatively whether one pattern matches all that another does. Neither may hold a chain.
class Subsumption {
 public:
  bool covers(const Pattern& general, const Pattern& specific) {
    if (++steps_ > kMostSteps) return false;
    if (general.kind == Kind::kBind || general.kind == Kind::kBindOperator) {
      return stands_for(general.slot, specific.kind == general.kind ? specific.slot : kNoSlot) &&
             covers(*general.children[0], specific);
    }
    if (general.kind == Kind::kAny) return specific.kind != Kind::kAbsent && !is_repetition(specific);
    if (specific.kind == Kind::kAlternatives) {
      return std::ranges::all_of(specific.children, [&](const Pattern* each) { return covers(general, *each); });
    }
    if (specific.kind == Kind::kBind || specific.kind == Kind::kBindOperator || specific.kind == Kind::kTyped ||
        specific.kind == Kind::kGuarded) {
      return covers(general, *specific.children[0]);
    }
    switch (general.kind) {
      case Kind::kConstant:
        return specific.kind == Kind::kConstant || specific.kind == Kind::kLiteral || specific.kind == Kind::kNear;
      case Kind::kAbsent: return specific.kind == Kind::kAbsent;
      case Kind::kLiteral:
      case Kind::kNear:
        return specific.kind == general.kind && equal(general.literal, specific.literal) == Answer::kYes;
      case Kind::kOperator:
        if (specific.kind == Kind::kCall) return covers(general, *specific.children[0]);
        return specific.kind == Kind::kOperator && general.op != nullptr && general.op == specific.op;
      case Kind::kAlternatives:
        return std::ranges::any_of(general.children, [&](const Pattern* each) { return covers(*each, specific); });
      case Kind::kCall: return specific.kind == Kind::kCall && covers_call(general, specific);
      case Kind::kResult:
        return specific.kind == Kind::kResult && general.index == specific.index &&
               covers(*general.children[0], *specific.children[0]);
      default: return false;
    }
  }

 private:
  static constexpr int kMostSteps = 1000;

  static bool is_repetition(const Pattern& pattern) {
    return pattern.kind == Kind::kOptional || pattern.kind == Kind::kVariadic;
  }

  /// A name that the general pattern uses twice must meet one name of the specific pattern both times.
  bool stands_for(Slot general, Slot specific) {
    const auto [entry, added] = meanings_.emplace(general, specific);
    return general == kNoSlot || added || (specific != kNoSlot && entry->second == specific);
  }

  bool covers_call(const Pattern& general, const Pattern& specific) {
    for (const Pattern::AttributePattern& attribute : general.attributes) {
      if (!attribute.value.equal_to.empty() || !attribute.value.near.empty() ||
          !stands_for(attribute.value.slot, kNoSlot))
        return false;
    }
    if (!stands_for(general.slot, kNoSlot)) return false;
    for (size_t i = 0; i < general.children.size(); ++i) {
      const Pattern& part = *general.children[i];
      if (part.kind == Kind::kVariadic) {
        return i + 1 == general.children.size() && part.children[0]->kind == Kind::kAny &&
               stands_for(part.slot, kNoSlot);
      }
      if (i >= specific.children.size() || !covers(part, *specific.children[i])) return false;
    }
    return general.children.size() == specific.children.size();
  }

  std::map<Slot, Slot> meanings_;
  int steps_ = 0;
};

}  // namespace

int depth_of(const Pattern& pattern) {
  std::map<const Pattern*, int> known;
  return depth_of(pattern, known);
}

std::vector<Slot> value_slots(const Pattern& pattern) {
  std::set<const Pattern*> seen;
  std::vector<Slot> slots;
  collect_value_slots(pattern, seen, slots);
  return slots;
}

bool hides(const Rule& earlier, const Rule& later) {
  const auto is_plain = [](const Rule& rule) { return rule.roots.size() == 1 && rule.depth < Rule::kUnboundedDepth; };
  const bool may_yield = earlier.has(Rule::kOnce) || (earlier.has(Rule::kOrdered) && !later.has(Rule::kOrdered)) ||
                         (later.has(Rule::kRecomputes) && !earlier.has(Rule::kRecomputes));
  if (!is_plain(earlier) || !is_plain(later) || may_yield) return false;
  if (std::ranges::any_of(earlier.clauses, [](const Clause& clause) { return clause.slots.empty(); })) return false;
  return Subsumption().covers(*earlier.roots[0], *later.roots[0]);
}

}  // namespace regraft
