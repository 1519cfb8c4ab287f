#pragma once

#include <vector>

#include "dialects/common/semantics.h"

namespace regraft::onnx {

/// Operators that make, move or select elements, and control flow.
std::vector<Semantics> structure_semantics();

/// Operators that compute with elements.
std::vector<Semantics> math_semantics();

}  // namespace regraft::onnx
