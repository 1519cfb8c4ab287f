#pragma once

#include <string>
#include <vector>

#include "diff/pairing.h"

namespace regraft::diff {

/// Changed vertices that hang together.
struct ChangedRegion {
  /// In their graphs' order.
  Both<std::vector<Index>> vertices;

  /// As in "Conv, BatchNormalization -> Conv" and "Softmax: axis"; safe to print.
  std::string summary;
};

/// How two models differ in structure. They do not if there are no regions.
struct Changes {
  /// A longer stretch of changes is cut into several regions, so that each can be drawn and read.
  static constexpr size_t kLargestRegion = 80;

  Both<FlatGraph> graphs;
  Partners partners;

  /// For each vertex of the first graph: the keys of the details in which its partner differs, and "operands" if it
  /// reads other values where no vertex came or went.
  std::vector<std::vector<std::string>> differences;

  /// In the graphs' order. Each vertex that has no partner, or differs from it, is in one.
  std::vector<ChangedRegion> regions;
};

/// Sorts and infers the models, which must outlive the result.
Changes find_changes(Model& before, Model& after);

}  // namespace regraft::diff
