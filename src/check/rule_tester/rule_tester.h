#pragma once

#include <string>
#include <vector>

#include "lang/rule.h"

namespace regraft {

/// What the search for a counterexample to one rule found.
struct RuleTest {
  enum class Outcome : uint8_t {
    kPassed,
    kRefuted,
    kUntested,  ///< It never fired, or its graphs cannot be evaluated.
    kSkipped,   ///< It claims nothing about values, or is tagged `opaque` and cannot be evaluated.
  };

  Outcome outcome = Outcome::kPassed;

  /// The graphs on which it fired and kept the results.
  int64_t cases = 0;

  /// What differs, or why it is untested or skipped. Safe to print.
  std::string reason = {};

  /// In the text form, with the inputs as their defaults, so that it runs as it is.
  std::string counterexample = {};

  /// What the rule made of it; empty if the rule stopped with an error.
  std::string rewritten = {};

  /// Tags that the rule lacks, and with which it passes.
  std::vector<std::string_view> missing_tags = {};
};

/// Tries the rule on `cases` graphs that it fires on, as far as it finds them. The result depends on the rule alone.
/// `dialect` is for a rule that names no operator of one. Throws an `Error` for an `example` that cannot be read.
RuleTest test_rule(const Rule& rule, std::string_view dialect, int64_t cases);

}  // namespace regraft
