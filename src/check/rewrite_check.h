#pragma once

#include <string>
#include <vector>

#include "check/comparison.h"
#include "check/scenario.h"
#include "engine/observer.h"

namespace regraft {

struct RewriteVerdict {
  /// Why the rewrite could not be checked; empty if it was.
  std::string obstacle;
  Comparison comparison;
};

/// Evaluates both sides of a rewrite on what they read in each scenario.
RewriteVerdict check_in_scenarios(const Change& change, std::span<Scenario> scenarios, double tolerance);

/// Evaluates both sides on data that is made up for them, trying shapes and values until the old side runs.
RewriteVerdict check_in_isolation(const Change& change, double tolerance);

}  // namespace regraft
