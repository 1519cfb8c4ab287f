#pragma once

#include <memory>

#include "ir/model.h"

// A copy shares its weights, names and `source` records with the original, whose model must outlive it.

namespace regraft {

/// A detached copy in `target`, without operands, results or attributes.
Node& clone_bare_node(const Node& node, Graph& target);

/// Fills the empty graph `target` with a copy of `source` and its bodies, facts included. Calls keep
/// their `callee`. A value that `source` reads from a graph around it is read by the copy too, which
/// requires that both are in one model.
void clone_graph(const Graph& source, Graph& target);

/// A copy that can be edited without touching `model`.
std::unique_ptr<Model> clone_model(const Model& model);

}  // namespace regraft
