#pragma once

#include "check/comparison.h"
#include "cli/model_source.h"
#include "support/function_ref.h"

namespace regraft::cli {

/// What every command that writes a model takes.
struct TransformOptions {
  ModelSource source;
  std::string output;
  bool check = false;
  std::string inputs;
  double tolerance = kDefaultTolerance;

  void declare(Arguments& arguments, bool needs_output = true);
};

/// Loads and edits the model, lets `change` transform it, checks the result if asked to, and saves it.
/// A check may call `change` again on other copies, so it must do the same each time, and speak only through `report`.
/// The model may come to `change` inferred or not. After whatever `change` put in the report, it adds the
/// check's verdict, a line on what was written, and the keys nodes_before, nodes_after, bytes_before,
/// bytes_after, written, warnings and check. The key `applied` is empty unless `change` sets it.
/// Gives `kNo` if the check failed, and then nothing was written.
Status run_transform(TransformOptions& options, Report& report, FunctionRef<void(Model&)> change);

}  // namespace regraft::cli
