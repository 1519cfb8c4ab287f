#pragma once

#include <string>
#include <vector>

#include "ir/dialect.h"
#include "lang/rule.h"

namespace regraft::tester {

/// What a rule's tags let it get away with.
struct Assumptions {
  bool finite = false;
  bool any_rounding = false;
  bool any_zero_sign = false;
  bool may_fail = false;
};

struct AssumptionTag {
  std::string_view tag;
  bool Assumptions::*assumption;
};

/// Those that concern numbers.
inline constexpr AssumptionTag kAssumptionTags[] = {{"ignores_zero_sign", &Assumptions::any_zero_sign},
                                                    {"assumes_finite", &Assumptions::finite},
                                                    {"reorders_rounding", &Assumptions::any_rounding}};

/// A rule under test, and the words in it and in its definitions, which tell where its conditions turn.
struct Subject {
  /// `fallback` is the dialect if the pattern names no operator of one.
  Subject(const Rule& tested, const Dialect& fallback);

  const Rule* rule;
  Assumptions assumes;

  /// That of the graphs that it matches.
  const Dialect* dialect = nullptr;

  /// All whose operators it matches or builds.
  std::vector<const Dialect*> dialects;
  std::vector<const Op*> operators;
  std::vector<double> numbers;
  std::vector<DType> dtypes;
  std::vector<std::string> marks;
};

}  // namespace regraft::tester
