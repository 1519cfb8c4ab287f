#include "cli/transform.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "check/baseline.h"
#include "pipelines/model_files.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

[[noreturn]] void fail_to_check(const TransformOptions& options, const Error& cause, bool inputs_may_help) {
  fail("{}: cannot check, so nothing was written: {}\nhelp: {}leave out --check", printable(options.source.path),
       cause.what(), inputs_may_help ? "supply real inputs with --inputs, or " : "");
}

Baseline record_baseline(const TransformOptions& options, Model& model) {
  const bool generates = options.inputs.empty();
  NamedTensors inputs = generates ? NamedTensors() : options.source.inputs_from(options.inputs);
  try {
    return generates ? Baseline::on_generated_inputs(model) : Baseline::on(model, std::move(inputs));
  } catch (const Error& error) {
    fail_to_check(options, error, generates && unevaluable_operators(model).empty());
  }
}

/// Evaluates the model as it comes back from a file, so that the writer is checked too.
bool passes_check(const TransformOptions& options, const Baseline& baseline, Model& model, Report& report) {
  const std::unique_ptr<Model> saved = saved_copy(model, options.output);
  apply_edits(*saved, {.distinct_dims = options.source.edits.distinct_dims});
  Comparison comparison;
  try {
    comparison = baseline.compare_with(*saved, options.tolerance);
  } catch (const Error& error) {
    fail_to_check(options, error, false);
  }
  const size_t runs = baseline.runs().size();
  Json check = Json::object({{"passed", !comparison.difference},
                             {"runs", runs},
                             {"tolerance", options.tolerance},
                             {"largest_error", comparison.largest_error}});
  if (comparison.difference) {
    check.set("difference", *comparison.difference);
    report.line("Check failed, so nothing was written: {}", *comparison.difference);
  } else {
    report.line("Check passed on {} set{} of {} inputs: largest relative error {:.2g}, tolerance {:g}", runs,
                runs == 1 ? "" : "s", options.inputs.empty() ? "generated" : "given", comparison.largest_error,
                options.tolerance);
  }
  report.json.set("check", std::move(check));
  return !comparison.difference;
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
  arguments.flag("--check", "Compare the results before and after; write nothing if they differ", check);
  arguments.option({"--inputs", "I.npz", "Check on these inputs instead of generated ones"}, inputs);
  arguments.option({"--tolerance", "SHARE", "The float error allowed, relative to an output's largest value (1e-4)"},
                   tolerance);
}

TransformOutcome run_transform(TransformOptions& options, Report& report, FunctionRef<void(Model&)> change) {
  if (!std::isfinite(options.tolerance) || options.tolerance < 0) fail("--tolerance must be a number from 0 up");
  check_destination(options.output);
  Model& model = options.source.load();
  TransformOutcome outcome{.nodes_before = options.source.nodes_in_file(), .bytes_before = model.file_size};
  std::optional<Baseline> baseline;
  if (options.check || !options.inputs.empty()) baseline = record_baseline(options, model);

  report.json.set("applied", Json::object());
  change(model);

  if (baseline && !passes_check(options, *baseline, model, report)) outcome.status = Status::kNo;
  const bool writes = outcome.status == Status::kDone;
  if (writes) outcome.bytes_after = save_model(model, options.output);
  report_warnings(model, report);
  outcome.nodes_after = model.node_count();
  if (writes) {
    report.line("Wrote {}: {} -> {} nodes, {} -> {}", printable(options.output), outcome.nodes_before,
                outcome.nodes_after, readable_size(outcome.bytes_before), readable_size(outcome.bytes_after));
    report.json.set("bytes_after", outcome.bytes_after);
  }
  report.json.set("nodes_before", outcome.nodes_before);
  report.json.set("nodes_after", outcome.nodes_after);
  report.json.set("bytes_before", outcome.bytes_before);
  report.json.set("written", writes);
  return outcome;
}

}  // namespace regraft::cli
