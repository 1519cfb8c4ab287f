#pragma once

#include <span>

#include "lang/rule_set.h"

namespace regraft {

/// The files under `rules/`, which the build embeds.
std::span<const Pack> shipped_packs();

}  // namespace regraft
