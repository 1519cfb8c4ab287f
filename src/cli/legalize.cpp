#include "cli/commands.h"
#include "cli/placement_report.h"
#include "cli/rewrite_report.h"
#include "cli/transform.h"
#include "pipelines/shipped_packs.h"

namespace regraft::cli {
namespace {

class Legalize final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option({"--target", "T", "A shipped target, such as ethos-u55, or a rule file of composites", true},
                     target_);
    options_.declare(arguments);
    arguments.details(
        "Partitions the model, and replaces each composite by the target's primitives. What is left out stays as it "
        "is, with a reason.");
    arguments.example("legalize model.tflite --target ethos-u55 -o primitives.tflite --check");
    arguments.example("legalize model.tflite --target ethos-u55 -o primitives.graph");
  }

  Status run(Report& report) override {
    options_.source.prepare = fix_shapes_for_targets;
    const auto change = [&](Model& model) {
      RuleSet rules(model.dialect, shipped_packs());
      rules.load(target_);
      warn_of(rules);
      report_placement(report, model, legalize(model, rules, target_));
    };
    return run_transform(options_, report, change);
  }

 private:
  TransformOptions options_;
  std::string target_;
};

}  // namespace

std::unique_ptr<Command> make_legalize_command() { return std::make_unique<Legalize>(); }

}  // namespace regraft::cli
