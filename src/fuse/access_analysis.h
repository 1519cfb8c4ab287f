#pragma once

#include "fuse/region_copy.h"

namespace regraft::fuse {

/// Runs the abstract `stages` on a clone of the copy, and takes out of the region each node that they do not
/// consume, with its reason in `stops`. Whatever the rules say, a node stays only if the kernel can compute it.
/// Returns the name of the rule of each rewrite.
std::vector<std::string_view> keep_fusible(Region& region, const RegionCopy& copy, std::span<const Stage> stages,
                                           std::vector<Declined>& stops);

}  // namespace regraft::fuse
