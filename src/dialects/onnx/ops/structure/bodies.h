#pragma once

#include <span>
#include <vector>

#include "ir/evaluation.h"

// What the operators that have a body share.

namespace regraft::onnx {

/// Throws an `Error` unless the body has this many inputs and outputs. An operator that throws must
/// do so before it infers a body, which would else be inferred twice at each level of nesting.
void require_signature(const Graph& body, size_t inputs, size_t outputs);

/// Infers a body from the types of its inputs, and gives those of its outputs as seen from outside.
std::vector<Type> infer_body(Graph& body, std::span<const Type> inputs);

/// The same for a body whose first `carried` outputs become its inputs from `first_carried` on.
/// Widens `inputs` until they hold in every iteration.
std::vector<Type> infer_repeated_body(Graph& body, std::vector<Type>& inputs, size_t first_carried, size_t carried);

/// Whether the standard operator of this name produces the value, which may be null.
bool is_result_of(const Value* value, std::string_view op);

/// Throws an `Error` if a body's output is not a tensor.
const Tensor& tensor_of(const Datum& output);

}  // namespace regraft::onnx
