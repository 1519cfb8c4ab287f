#include "dialects/onnx/ops/semantics.h"

namespace regraft::onnx {

std::vector<Semantics> structure_semantics() { return {}; }

}  // namespace regraft::onnx
