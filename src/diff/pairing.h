#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "diff/flat_graph.h"

namespace regraft::diff {

/// Something of the first model, at 0, and of the second.
template <typename T>
using Both = std::array<T, 2>;

/// For each vertex of each graph, its partner in the other or `kNone`.
using Partners = Both<std::vector<Index>>;

/// For each name of `from`, its place in `to` or `kNone`. If as many names are left over on either side, they
/// pair in their order.
std::vector<Index> pair_names(std::span<const std::string_view> from, std::span<const std::string_view> to);

/// Pairs the vertices that stand for each other, in O(n log n). Partners have the same `kind`. Structure and
/// weights decide, and names only where they do not. A poor pairing overstates a change, and never hides one.
Partners pair_vertices(const Both<FlatGraph>& graphs);

}  // namespace regraft::diff
