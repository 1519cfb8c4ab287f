#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/composites.h"
#include "lang/rule_set.h"

namespace regraft {

/// Holds a placement against that of the target's compiler, if it has one: adds to each reason whether that rejects the
/// node too, and returns notes on what else it rejects and what a rescue would help. The model does not change.
std::vector<std::string> review_placement(Model& model, RuleSet& set, const std::string& target,
                                          std::span<LeftOut> left_out);

}  // namespace regraft
