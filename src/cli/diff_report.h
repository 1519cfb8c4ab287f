#pragma once

#include "cli/command.h"
#include "diff/changes.h"
#include "diff/results.h"

namespace regraft::cli {

struct DiffOutcome {
  diff::Both<const Model*> models;
  double tolerance;
  diff::Changes changes;
  diff::Results results;

  /// Safe to print.
  std::vector<std::string> notes;

  /// The results decide, and where there are none, the structure.
  bool is_same() const { return results.not_compared ? changes.regions.empty() && notes.empty() : !results.difference; }
};

/// Tells of the regions and the results. Sets `same`, `nodes_before`, `nodes_after`, `regions`, `results` and `notes`.
void report_diff(Report& report, const DiffOutcome& outcome);

/// The data of the page, as src/diff/page/changes.js describes it.
Json diff_page(const DiffOutcome& outcome);

}  // namespace regraft::cli
