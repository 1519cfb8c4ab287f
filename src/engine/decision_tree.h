#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "lang/rule.h"

namespace regraft {

/// Tells which of many rules may match at a node, at a cost that hardly follows their number.
///
/// It is a trie over the first levels of each pattern, read in preorder: an operator, "a constant"
/// or "anything" at each place. It never leaves out a rule that matches.
class DecisionTree {
 public:
  explicit DecisionTree(std::span<const Rule* const> rules);

  /// The positions of the candidates in the list of rules, in order.
  void find(const Node& node, std::vector<uint32_t>& candidates) const;

 private:
  static constexpr int kLevels = 3;

  struct State {
    std::vector<std::pair<const Op*, uint32_t>> edges;
    std::vector<uint32_t> rules;
  };

  /// The values that are still to be read, the next one last.
  struct Pending {
    std::array<const Value*, kLevels + 1> values;
    size_t size;
  };

  uint32_t step(uint32_t state, const Op* symbol);
  void walk(const State& state, Pending pending, std::vector<uint32_t>& candidates) const;

  std::vector<State> states_;
};

}  // namespace regraft
