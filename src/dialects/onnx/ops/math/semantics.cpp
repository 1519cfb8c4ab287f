#include "dialects/onnx/ops/semantics.h"

namespace regraft::onnx {

std::vector<Semantics> math_semantics() { return {}; }

}  // namespace regraft::onnx
