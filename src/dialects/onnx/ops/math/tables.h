#pragma once

#include <vector>

#include "dialects/onnx/ops/semantics.h"

namespace regraft::onnx::math {

using Table = std::vector<Semantics>;

Table unary_operators();
Table arithmetic_operators();
Table logic_operators();
Table cast_operators();

}  // namespace regraft::onnx::math
