#pragma once

#include <span>

#include "engine/composites.h"

namespace regraft {

/// Replaces the nodes of each composite by the lowering that was built when it was claimed. All must have one, and
/// the model must be as `claim_composites` left it.
void lower_composites(Model& model, std::span<const Composite> composites);

}  // namespace regraft
