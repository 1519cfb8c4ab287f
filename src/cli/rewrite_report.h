#pragma once

#include <span>

#include "cli/command.h"
#include "engine/rewriter.h"
#include "lang/rule_set.h"

namespace regraft::cli {

/// Prints what loading had to say of the rules on standard error.
void warn_of(const RuleSet& rules);

/// Sets `applied` and `declined`, and `trace` if asked to. Tells of each of the `given` rules how often it
/// applied, or why it did not, and warns of any rule's mistakes.
void report_rewrites(Report& report, const RewriteReport& rewrites, std::span<const Rule* const> given, bool trace);

}  // namespace regraft::cli
