#pragma once

#include <string_view>

#include "ir/op.h"

namespace regraft {

/// What a generated operator table cannot say of an operator. The fields are those of `Op`.
struct Semantics {
  std::string_view name;
  void (*infer)(Inference&) = nullptr;
  void (*evaluate)(Evaluation&) = nullptr;
  uint16_t traits = 0;
  Graph* (*chosen_body)(const Node&) = nullptr;
  size_t (*source_axis)(const Node&, size_t axis) = nullptr;

  void apply_to(Op& op) const {
    op.infer = infer;
    op.evaluate = evaluate;
    op.traits |= traits;
    op.chosen_body = chosen_body;
    op.source_axis = source_axis;
  }
};

}  // namespace regraft
