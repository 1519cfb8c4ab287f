#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

// Nodes that stand for parts of a file that are no nodes. They are not counted, matched or folded,
// and the writer turns them back into what they stand for.

namespace regraft::onnx {

/// Stands for an initializer that is no constant: one that is sparse, that training updates, or whose
/// elements cannot be read, in which case `tensor` is null. The result has the file's record as its `data_source`.
Value& add_stored_value(Graph& graph, const Tensor& tensor);
bool is_stored_value(const Node& node);

/// Protects and keeps alive the values that annotations and training graphs cite by their present names.
void add_citation(Graph& graph, std::span<Value* const> values);
bool is_citation(const Node& node);

/// One for each operand.
const std::vector<std::string>& cited_names(const Node& citation);

}  // namespace regraft::onnx
