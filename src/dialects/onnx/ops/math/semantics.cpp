#include "dialects/onnx/ops/math/tables.h"

namespace regraft::onnx {

std::vector<Semantics> math_semantics() {
  using namespace math;
  Table all;
  for (const auto part : {unary_operators, arithmetic_operators, logic_operators, cast_operators}) {
    for (const Semantics& semantics : part()) all.push_back(semantics);
  }
  return all;
}

}  // namespace regraft::onnx
