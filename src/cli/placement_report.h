#pragma once

#include "cli/command.h"
#include "diff/flat_graph.h"
#include "pipelines/legalize.h"

namespace regraft::cli {

/// Tells of the regions and of what is left out. Sets `regions`, `unsupported`, `applied` and, if there are any,
/// `notes`.
void report_placement(Report& report, const Model& model, const Placement& placement);

/// The data of the page, as src/diff/page/placement.js describes it. `graph` is from before the outlining.
Json placement_page(const Model& model, std::string_view target, const Placement& placement,
                    const diff::FlatGraph& graph);

}  // namespace regraft::cli
