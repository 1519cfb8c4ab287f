#pragma once

#include <map>
#include <string>

#include "cli/command.h"
#include "ir/model.h"

namespace regraft::cli {

/// Nodes by the name of their operator, in all graphs. Those that only store a constant are left out.
using OperatorCounts = std::map<std::string, int64_t>;

OperatorCounts count_operators(const Model& model);

/// Of an inferred model: the nodes whose operator inference knows nothing about.
OperatorCounts count_inference_stoppers(const Model& model);

/// A table of the counts that differ. Sets `operators_before` and `operators_after`.
void report_operator_changes(Report& report, const OperatorCounts& before, const OperatorCounts& after);

}  // namespace regraft::cli
