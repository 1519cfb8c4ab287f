#include "dialects/onnx/ops/structure/families.h"

namespace regraft::onnx {

std::vector<Semantics> structure_semantics() {
  std::vector<Semantics> all;
  for (const auto family : {container_semantics, control_flow_semantics, generator_semantics, indexing_semantics,
                            layout_semantics, padding_semantics, reshaping_semantics, resize_semantics,
                            sampling_semantics, selection_semantics, slicing_semantics}) {
    for (const Semantics& semantics : family()) all.push_back(semantics);
  }
  return all;
}

}  // namespace regraft::onnx
