#pragma once

#include <unordered_set>

#include "fuse/region_copy.h"
#include "fuse/runtime/program.h"

// From the nodes of a region's copy to a program.

namespace regraft::fuse {

/// The row of the kernel's table that computes the node on its dtypes, or null.
const kernels::TileOperator* tile_operator_of(const Node& node);

/// The values of the copy that depend on the product, have its shape, and that a program can give.
std::unordered_set<const Value*> computable_values(const RegionCopy& copy);

struct Epilogue {
  Program program;

  /// Inputs and constants of the copy. A boolean one must come to the program as floats.
  std::vector<const Value*> operands;
};

/// `outputs` are the computable values of the region's nodes.
Epilogue epilogue_of(const RegionCopy& copy, std::span<Value* const> outputs);

}  // namespace regraft::fuse
