#pragma once

#include <string_view>
#include <vector>

#include "ir/op.h"

namespace regraft::onnx {

/// What the generated operator table cannot say of an operator. The fields are those of `Op`.
struct Semantics {
  std::string_view name;
  void (*infer)(Inference&) = nullptr;
  void (*evaluate)(Evaluation&) = nullptr;
  uint16_t traits = 0;
  Graph* (*chosen_body)(const Node&) = nullptr;
};

/// Operators that make, move or select elements, and control flow.
std::vector<Semantics> structure_semantics();

/// Operators that compute with elements.
std::vector<Semantics> math_semantics();

}  // namespace regraft::onnx
