#pragma once

#include "fuse/fusion.h"
#include "pipelines/optimize.h"

namespace regraft {

/// The stages of `fuse`, with the chosen rules before the shipped ones: those that keep values lower, and the
/// abstract ones analyse. The rules go into `set`. Throws an `Error` for a name that picks nothing.
fuse::FusionOptions fusion_options(RuleSet& set, const RuleChoice& choice, bool fuses_all);

}  // namespace regraft
