#pragma once

#include <vector>

#include "dialects/onnx/ops/semantics.h"

namespace regraft::onnx::math {

using Table = std::vector<Semantics>;

Table unary_operators();
Table arithmetic_operators();
Table logic_operators();
Table cast_operators();
Table reduce_operators();
Table scan_operators();
Table matmul_operators();
Table einsum_operators();
Table conv_operators();
Table pool_operators();
Table normalization_operators();
Table quantize_operators();
Table recurrent_operators();
Table signal_operators();
Table attention_operators();
Table loss_operators();

}  // namespace regraft::onnx::math
