#pragma once

#include <memory>

#include "ir/inference.h"

namespace regraft {

/// Infers a node that has a `callee`, through the function's body with the call's attributes. It
/// claims nothing about a call that `instantiate` refuses.
void infer_call(Inference& call);

/// A scratch model whose main graph is the body of the node's `callee`, with the call's attributes in
/// place of the references, sorted and inferred from `operands`. An omitted operand is null there,
/// and omitted wherever the body uses it. The node's model must outlive the result.
///
/// Throws an `Error` if the call passes a graph or does not fit the function, and if it expands to
/// more than 100,000 nodes or nests deeper than `Graph::kDeepestNesting`.
std::unique_ptr<Model> instantiate(const Node& call, std::span<const Facts* const> operands);

}  // namespace regraft
