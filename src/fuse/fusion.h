#pragma once

#include <map>

#include "engine/rewriter.h"
#include "fuse/region.h"

namespace regraft::fuse {

struct FusionOptions {
  /// Keeps values: the program is made of what it leaves.
  std::vector<Stage> lowering;

  /// Abstract rules, which decide what fuses.
  std::vector<Stage> analysis;

  /// Also fuses where that gains nothing.
  bool all = false;
};

/// How an epilogue reads an operand.
struct Access {
  std::string_view operand;

  /// "scalar", "row", "column", "per batch" or "full".
  std::string_view kind;

  /// For each axis of the product; 0 where the operand is broadcast.
  std::vector<Dim> strides;
};

struct Fused {
  /// The nodes are erased, but keep their operators and names.
  Region region;
  std::string program;
  std::vector<Access> operands;

  /// The readers before which the region ends.
  std::vector<Declined> stops;
};

struct FusionReport {
  std::vector<Fused> fused;

  /// The products that stay.
  std::vector<Declined> declined;

  /// How often the analysis applied each rule.
  std::map<std::string_view, int64_t> applied;
};

/// Fuses each product of the main graph and its bodies with its largest epilogue. Leaves the model sorted and inferred.
FusionReport fuse_products(Model& model, const FusionOptions& options);

/// Replaces each fused node by standard operators, and returns how many there were. Throws an `Error` that names a
/// node that is not valid, or that the model's opset cannot express.
int64_t undo_fusion(Model& model);

}  // namespace regraft::fuse
