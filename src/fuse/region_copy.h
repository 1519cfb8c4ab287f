#pragma once

#include <unordered_map>

#include "engine/rewriter.h"
#include "fuse/region.h"

namespace regraft::fuse {

/// A region in a scratch model, where the product is the first input and each node's value goes through
/// `access.store` to an output. A Gemm's scale and bias are nodes of their own there.
class RegionCopy {
 public:
  /// `lowering` must keep values. The region's model must outlive the copy.
  RegionCopy(const Region& region, std::span<const Stage> lowering);

  const Model& model() const { return model_; }
  const Value& product() const { return *model_.graph().inputs()[0]; }

  /// The output that stores the value of this node of the region.
  size_t output_of(const Node& node) const { return outputs_.at(&node); }

  /// That value in the copy, or in a clone of it.
  static const Value& stored(const Model& model, size_t output) {
    return *model.graph().outputs()[output]->producer()->operand(0);
  }
  const Value& value_of(const Node& node) const { return stored(model_, output_of(node)); }

  /// What an input or a constant of the copy stands for; null for a constant that the lowering made.
  Value* original(const Value& value) const;

 private:
  Value* copy_operand(Value* value);
  Value& copy_node(const Node& node);
  Value& copy_scale_and_bias(const Node& gemm, Value& product);
  Value& append(const Op& op, std::initializer_list<Value*> operands);

  Model model_;
  std::unordered_map<const Value*, Value*> copies_;
  std::unordered_map<const Value*, Value*> originals_;
  std::unordered_map<const Node*, size_t> outputs_;
};

}  // namespace regraft::fuse
