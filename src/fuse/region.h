#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

// Where a product's epilogue lies in its graph, and how a fused node takes its place.

namespace regraft::fuse {

/// A node that is left as it is, and why.
struct Declined {
  const Node* node;
  std::string reason;
};

/// A product, and then nodes that read it or one another, in order. Nothing else that they need depends on them.
using Region = std::vector<Node*>;

/// The nodes that might fuse with `product`, whatever their operators. Adds the readers that cannot to `stops`.
/// The graph must be in order.
Region candidate_region(Node& product, std::vector<Declined>& stops);

/// Whether the node only repeats a value or a number, so that a reader that broadcasts does not need it.
/// One that reads another such node does not count, which bounds the recursion over them.
bool is_expansion(const Node& node);

/// Takes `node` out, with all that reads it.
void remove_from(Region& region, const Node& node);

/// The region's values that something will still read when the region is gone.
std::vector<Value*> outputs_of(const Region& region);

/// Puts the detached `nodes` in the region's place. The last one's results replace `outputs`. The graph stays in order.
void replace_region(const Region& region, std::span<Value* const> outputs, std::span<Node* const> nodes);

}  // namespace regraft::fuse
