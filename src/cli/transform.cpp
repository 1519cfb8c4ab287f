#include "cli/transform.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "cli/check_report.h"
#include "dialects/tf/functions.h"
#include "pipelines/model_files.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

/// Returns whether the check passed.
bool change_and_check(const TransformOptions& options, Model& model, Report& report, FunctionRef<void(Model&)> change) {
  std::optional<NamedTensors> inputs;
  if (!options.inputs.empty()) inputs = options.source.inputs_from(options.inputs);
  const auto load_again = [&options] { return options.source.load_again(); };
  // The commands write to `report` as they work, and the first time counts.
  std::optional<Report> first_report;
  const auto change_again = [&](Model& copy) {
    if (!first_report) first_report = report;
    change(copy);
  };
  const auto saved = [&options](Model& changed) {
    std::unique_ptr<Model> copy = saved_copy(changed, options.output);
    apply_edits(*copy, {.distinct_dims = options.source.edits.distinct_dims});
    return copy;
  };
  try {
    const Verdict verdict = check_transformation(model, {change, load_again, change_again, saved, tf::inline_calls},
                                                 inputs, options.tolerance);
    if (first_report) report = *std::move(first_report);
    report_check(report, verdict, options.tolerance, inputs.has_value());
    return !verdict.difference;
  } catch (const Uncheckable& error) {
    fail("{}: cannot check, so nothing was written: {}", printable(options.source.path), error.what());
  }
}

/// A check writes the model too, so the writer may have said a thing twice.
void report_warnings(const Model& model, Report& report) {
  Json warnings = Json::array();
  for (auto warning = model.warnings.begin(); warning != model.warnings.end(); ++warning) {
    if (std::find(model.warnings.begin(), warning, *warning) != warning) continue;
    std::fprintf(stderr, "regraft: warning: %s\n", warning->c_str());
    warnings.push(*warning);
  }
  report.json.set("warnings", std::move(warnings));
}

}  // namespace

void TransformOptions::declare(Arguments& arguments, bool needs_output) {
  arguments.option({"-o,--output", "OUT", "Where to write the result; it may be IN", needs_output}, output);
  source.declare(arguments);
  arguments.option({"--expose", "NAMES", "Add these inner values to the outputs, as in a,b"}, source.edits.exposed);
  arguments.option({"--fix-input", "NAME=VALUE", "Make an input a constant: a number, a list, an .npy or .npz file"},
                   source.edits.fixed_inputs);
  arguments.option({"--rename", "OLD=NEW", "Rename a value, an input or an output"}, source.edits.renames);
  arguments.option({"--protect", "NAMES", "Keep these values and their names through all rewrites"},
                   source.edits.protected_values);
  arguments.flag("--freeze-initializers", "Make constants of the inputs that have defaults",
                 source.edits.freeze_initializers);
  arguments.flag("--distinct-dims", "Do not assume that dimensions of one name have one size",
                 source.edits.distinct_dims);
  arguments.flag("--check", "Compare the results before and after; if they differ, name the rule and write nothing",
                 check);
  arguments.option({"--inputs", "I.npz", "Check on these inputs instead of generated ones"}, inputs);
  arguments.option({"--tolerance", "SHARE", "The float error allowed, relative to an output's largest value (1e-4)"},
                   tolerance);
}

Status run_transform(TransformOptions& options, Report& report, FunctionRef<void(Model&)> change) {
  if (!std::isfinite(options.tolerance) || options.tolerance < 0) fail("--tolerance must be a number from 0 up");
  check_destination(options.output);
  Model& model = options.source.load();
  const int64_t nodes_before = options.source.nodes_in_file();
  const uint64_t bytes_before = model.file_size;
  report.json.set("applied", Json::object());
  const bool checks = options.check || !options.inputs.empty();
  if (!checks) change(model);
  const bool writes = !checks || change_and_check(options, model, report, change);

  const uint64_t bytes_after = writes ? save_model(model, options.output) : 0;
  report_warnings(model, report);
  const int64_t nodes_after = model.node_count();
  if (writes) {
    report.line("Wrote {}: {} -> {} nodes, {} -> {}", printable(options.output), nodes_before, nodes_after,
                readable_size(bytes_before), readable_size(bytes_after));
    report.json.set("bytes_after", bytes_after);
  }
  report.json.set("nodes_before", nodes_before);
  report.json.set("nodes_after", nodes_after);
  report.json.set("bytes_before", bytes_before);
  report.json.set("written", writes);
  return writes ? Status::kDone : Status::kNo;
}

}  // namespace regraft::cli
