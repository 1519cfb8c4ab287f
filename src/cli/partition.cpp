#include "cli/commands.h"
#include "cli/placement_report.h"
#include "cli/rewrite_report.h"
#include "cli/transform.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"

namespace regraft::cli {
namespace {

class Partition final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option({"--target", "T", "A shipped target, such as ethos-u55, or a rule file of composites", true},
                     target_);
    options_.declare(arguments, false);
    arguments.details(
        "Turns the matches of the target's composites into functions, merges neighbours into regions, and says why "
        "each other node is left out. Without -o it only reports.");
    arguments.example("partition model.tflite --target ethos-u55");
    arguments.example("partition model.onnx --target npu.rules -o out.onnx --check");
  }

  Status run(Report& report) override {
    options_.source.prepare = fix_shapes_for_targets;
    if (!options_.output.empty())
      return run_transform(options_, report, [&](Model& model) { partition(model, report); }).status;
    if (options_.check || !options_.inputs.empty()) fail("there is nothing to check without -o");
    partition(options_.source.load(), report);
    report.json.set("written", false);
    return Status::kDone;
  }

 private:
  void partition(Model& model, Report& report) const {
    RuleSet rules(model.dialect, shipped_packs());
    rules.load(target_);
    warn_of(rules);
    report_placement(report, model, regraft::partition(model, rules, target_));
  }

  TransformOptions options_;
  std::string target_;
};

}  // namespace

std::unique_ptr<Command> make_partition_command() { return std::make_unique<Partition>(); }

}  // namespace regraft::cli
