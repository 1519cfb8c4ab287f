#pragma once

#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ir/evaluation.h"
#include "ir/model.h"

namespace regraft {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Hears of each node before it runs. Within a call, these are copies of the function's nodes.
using RunListener = std::function<void(const Node&)>;

/// Sorts and infers the model, and gives its outputs, in order, for these inputs. An input that has
/// a default may be left out. Throws an `Error` that names the input or the node at fault.
NamedTensors run_model(Model& model, const NamedTensors& inputs, const RunListener& listener = nullptr);

/// Throws the `Error` that `run_model` would if these inputs do not fit the model.
void require_fitting_inputs(const Model& model, const NamedTensors& inputs);

/// The results of one inferred node, which may be detached, have bodies or be a call. `read` gives its operands and
/// what its bodies read from outside. Throws an `Error` that names the node.
std::vector<Datum> run_node(Node& node, FunctionRef<Datum(const Value&)> read);

/// The names of the operators that keep `run_model` from starting, sorted, each once. Sorts and
/// infers the model.
std::vector<std::string> unevaluable_operators(Model& model);

/// The same as a list that is safe to print.
std::string list_unevaluable(Model& model);

/// Those that keep `run_node` from starting.
std::set<std::string> unevaluable_operators(Node& node);

}  // namespace regraft
