#pragma once

#include "cli/command.h"
#include "pipelines/legalize.h"

namespace regraft::cli {

/// Tells of the regions and of what is left out. Sets `regions`, `unsupported`, `applied` and, if there are any,
/// `notes`.
void report_placement(Report& report, const Model& model, const Placement& placement);

}  // namespace regraft::cli
