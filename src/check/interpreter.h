#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ir/model.h"

namespace regraft {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// Sorts and infers the model, and gives its outputs, in order, for these inputs. An input that has
/// a default may be left out. Throws an `Error` that names the input or the node at fault.
NamedTensors run_model(Model& model, const NamedTensors& inputs);

/// The names of the operators that keep `run_model` from starting, sorted, each once. Sorts and
/// infers the model.
std::vector<std::string> unevaluable_operators(Model& model);

}  // namespace regraft
