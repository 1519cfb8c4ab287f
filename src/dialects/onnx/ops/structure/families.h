#pragma once

#include <vector>

#include "dialects/onnx/ops/semantics.h"

// Each is defined in the file of its name.

namespace regraft::onnx {

std::vector<Semantics> container_semantics();
std::vector<Semantics> control_flow_semantics();
std::vector<Semantics> generator_semantics();
std::vector<Semantics> indexing_semantics();
std::vector<Semantics> layout_semantics();
std::vector<Semantics> padding_semantics();
std::vector<Semantics> reshaping_semantics();
std::vector<Semantics> resize_semantics();
std::vector<Semantics> sampling_semantics();
std::vector<Semantics> selection_semantics();
std::vector<Semantics> slicing_semantics();

}  // namespace regraft::onnx
