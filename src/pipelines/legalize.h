#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/partition.h"
#include "lang/rule_set.h"

namespace regraft {

/// What a target runs of a model, and why not the rest. It points into the model and the rule set.
struct Placement {
  Composites composites;
  std::vector<Region> regions;

  /// How often each of the target's rules applied.
  std::map<std::string_view, int64_t> rewrites;

  /// Advice for the user, safe to print.
  std::vector<std::string> notes;
};

/// Gives the open sizes of a TFLite model's inputs the values that its file stores, as an NPU's compiler does.
void fix_shapes_for_targets(Model& model);

/// Fixes those shapes, applies the target's rules that are tagged `before_partition`, and turns its composites and
/// their regions into functions. `target` is a shipped pack or a path. Throws an `Error` if it has no composites.
/// `before_outlining` sees the graphs while they still have the nodes that the placement tells of.
Placement partition(Model& model, RuleSet& set, const std::string& target,
                    const std::function<void()>& before_outlining = nullptr);

/// As `partition`, but replaces the composites by their lowerings, and then applies the rules that are tagged
/// `after_lowering`. Throws an `Error` if no composite has a lowering.
Placement legalize(Model& model, RuleSet& set, const std::string& target);

}  // namespace regraft
