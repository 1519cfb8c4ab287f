#pragma once

#include <span>
#include <vector>

#include "engine/composites.h"

namespace regraft {

/// Composites that one target runs together. Its operator is TARGET.region_N, its inputs are what the composites
/// read from outside, and its outputs are theirs that are needed outside. It has one node for each composite: the
/// call, or else the root.
using Region = Fragment;

/// Merges the calls of named composites into regions, and turns each region into a call of a new function.
///
/// A composite's target is the domain of its operator. Two regions of one target, of which one reads the other,
/// stay apart only if merging them would make a cycle. Run `outline_composites` first. The model must be sorted,
/// and stays so.
std::vector<Region> outline_regions(Model& model);

/// The regions of claims that are not outlined and have one root each. The model does not change.
std::vector<Region> plan_regions(Model& model, std::span<const Composite> claims);

}  // namespace regraft
