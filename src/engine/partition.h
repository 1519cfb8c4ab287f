#pragma once

#include <string_view>
#include <vector>

#include "ir/model.h"

namespace regraft {

/// Calls of composites that one target runs together.
struct Region {
  std::string_view target;

  /// Its operator is TARGET.region_N, its operands are what the composites read from outside, and its results are
  /// theirs that are needed outside.
  Node* call;

  /// The calls that it replaced. They are erased, but keep their operators and names.
  std::vector<Node*> composites;
};

/// Merges the calls of named composites into regions, and turns each region into a call of a new function.
///
/// A composite's target is the domain of its operator. Two regions of one target, of which one reads the other,
/// stay apart only if merging them would make a cycle. Run `outline_composites` first. The model must be sorted,
/// and stays so.
std::vector<Region> outline_regions(Model& model);

}  // namespace regraft
