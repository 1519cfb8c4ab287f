#include <cmath>

#include "check/comparison.h"
#include "cli/commands.h"
#include "cli/diff_report.h"
#include "cli/model_source.h"
#include "cli/operator_counts.h"
#include "diff/page.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

class Diff final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("A", "The model before: .onnx, .tflite, .pb or .graph", sources_[0].path);
    arguments.positional("B", "The model after, in any of these formats", sources_[1].path);
    arguments.option({"--html", "FILE", "Write a page that draws each changed region before and after"}, page_);
    arguments.option({"--inputs", "I.npz", "Compare the results on these inputs instead of generated ones"}, inputs_);
    arguments.option({"--tolerance", "SHARE", "The float error allowed, relative to an output's largest value (1e-4)"},
                     tolerance_);
    arguments.flag("--structure-only", "Do not evaluate the models", structure_only_);
    sources_[0].declare_edits(arguments);
    arguments.details(
        "The exit status is 0 if the two compute the same, however their graphs differ, and 1 if they do not. Where "
        "the results are not compared, it is 0 only if the structure and the weights are the same.");
    arguments.example("diff model.onnx optimized.onnx --html changes.html");
    arguments.example("diff model.pb model.tflite --inputs real.npz");
  }

  Status run(Report& report) override {
    if (!std::isfinite(tolerance_) || tolerance_ < 0) fail("--tolerance must be a number from 0 up");
    if (structure_only_ && !inputs_.empty()) fail("--structure-only has no use for --inputs");
    if (!page_.empty()) diff::check_page_destination(page_);
    sources_[1].edits = sources_[0].edits;
    Model& a = sources_[0].load();
    Model& b = sources_[1].load();

    DiffOutcome outcome{.models = {&a, &b}, .tolerance = tolerance_};
    freeze_unshared_defaults(a, b, 'A', outcome);
    freeze_unshared_defaults(b, a, 'B', outcome);
    std::ranges::move(diff::interface_notes(a, b), std::back_inserter(outcome.notes));
    outcome.changes = diff::find_changes(a, b);
    outcome.results = structure_only_ ? diff::Results{"--structure-only was given"} : compare_results(a, b);

    const OperatorCounts before = count_operators(a);
    const OperatorCounts after = count_operators(b);
    if (report.wants_json || before != after) report_operator_changes(report, before, after);
    report_diff(report, outcome);
    if (!page_.empty()) {
      diff::write_page(page_, diff_page(outcome).dump());
      report.line("Wrote {}", printable(page_));
    }
    return outcome.is_same() ? Status::kDone : Status::kNo;
  }

 private:
  static void freeze_unshared_defaults(Model& model, const Model& other, char letter, DiffOutcome& outcome) {
    if (const int64_t count = diff::freeze_unshared_defaults(model, other); count > 0)
      outcome.notes.push_back(
          fmt::format("inputs with defaults that only {} has count as constants: {}", letter, count));
  }

  diff::Results compare_results(Model& a, Model& b) const {
    if (inputs_.empty()) return diff::compare_results(a, b, std::nullopt, tolerance_);
    const NamedTensors inputs = sources_[0].inputs_from(inputs_);
    try {
      return diff::compare_results(a, b, inputs, tolerance_);
    } catch (const Error& error) {
      fail("{}: {}", printable(inputs_), error.what());
    }
  }

  diff::Both<ModelSource> sources_;
  std::string page_;
  std::string inputs_;
  double tolerance_ = kDefaultTolerance;
  bool structure_only_ = false;
};

}  // namespace

std::unique_ptr<Command> make_diff_command() { return std::make_unique<Diff>(); }

}  // namespace regraft::cli
