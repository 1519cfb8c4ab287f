#pragma once

#include <map>
#include <string>

#include "ir/model.h"

namespace regraft::cli {

/// Nodes by the name of their operator, in all graphs. Those that only store a constant are left out.
using OperatorCounts = std::map<std::string, int64_t>;

OperatorCounts count_operators(const Model& model);

/// Of an inferred model: the nodes whose operator inference knows nothing about.
OperatorCounts count_inference_stoppers(const Model& model);

}  // namespace regraft::cli
