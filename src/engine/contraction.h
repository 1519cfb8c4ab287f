#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace regraft {

/// A directed graph whose vertices are numbered so that each edge leads to a higher one.
struct Dag {
  static constexpr uint32_t kNoColour = UINT32_MAX;

  std::vector<uint32_t> colours;

  /// Where the edges come from: first those into vertex 0, and so on.
  std::vector<uint32_t> sources;
  std::vector<uint32_t> starts = {0};

  /// The new vertex takes the `sources` that were added since the last one.
  void add_vertex(uint32_t colour) {
    colours.push_back(colour);
    starts.push_back(static_cast<uint32_t>(sources.size()));
  }

  std::span<const uint32_t> sources_of(uint32_t vertex) const {
    return std::span(sources).subspan(starts[vertex], starts[vertex + 1] - starts[vertex]);
  }
};

/// Merges neighbours of one colour into groups until each further merge would make a cycle among the groups.
/// Returns for each vertex the one that stands for its group. A vertex without a colour stays alone.
std::vector<uint32_t> contract(const Dag& dag);

}  // namespace regraft
