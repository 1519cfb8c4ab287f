#pragma once

#include "check/check.h"
#include "cli/command.h"

namespace regraft::cli {

/// Adds the verdict, what the check covered and what not, and the key `check`.
void report_check(Report& report, const Verdict& verdict, double tolerance, bool inputs_were_given);

}  // namespace regraft::cli
