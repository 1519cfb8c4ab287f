#pragma once

#include "ir/graph.h"

// Where ONNX Runtime misses the expected data of ONNX's own operator tests. Evaluation follows the data.

namespace regraft::onnx {

/// Whether an AveragePool divides by its whole kernel even where `ceil_mode` takes a window past the input. The
/// tests have that for a node without `pads`; with `pads`, as in ONNX Runtime, only the padding counts.
bool counts_overhang(const Node& pool);

/// Whether the node is of a kind on which the two disagree.
bool runtime_disagrees(const Node& node);

}  // namespace regraft::onnx
