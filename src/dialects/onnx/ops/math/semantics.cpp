#include "dialects/onnx/ops/math/tables.h"

namespace regraft::onnx {

std::vector<Semantics> math_semantics() {
  using namespace math;
  Table all;
  for (const auto part :
       {unary_operators, arithmetic_operators, logic_operators, cast_operators, reduce_operators, scan_operators,
        matmul_operators, einsum_operators, conv_operators, pool_operators, normalization_operators, quantize_operators,
        recurrent_operators, signal_operators, attention_operators, loss_operators}) {
    for (const Semantics& semantics : part()) all.push_back(semantics);
  }
  return all;
}

}  // namespace regraft::onnx
