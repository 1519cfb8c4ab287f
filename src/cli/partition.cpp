#include <utility>

#include "cli/commands.h"
#include "cli/placement_report.h"
#include "cli/rewrite_report.h"
#include "cli/transform.h"
#include "diff/page.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

class Partition final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option({"--target", "T", "A shipped target, such as ethos-u55, or a rule file of composites", true},
                     target_);
    options_.declare(arguments, false);
    arguments.option({"--html", "FILE", "Write a page that colours the regions and shows each reason"}, page_);
    arguments.details(
        "Turns the matches of the target's composites into functions, merges neighbours into regions, and says why "
        "each other node is left out. Without -o it only reports.");
    arguments.example("partition model.tflite --target ethos-u55");
    arguments.example("partition model.onnx --target npu.rules -o out.onnx --check");
  }

  Status run(Report& report) override {
    if (!page_.empty()) diff::check_page_destination(page_);
    options_.source.prepare = fix_shapes_for_targets;
    if (!options_.output.empty())
      return run_transform(options_, report, [&](Model& model) { partition(model, report); });
    if (options_.check || !options_.inputs.empty()) fail("there is nothing to check without -o");
    partition(options_.source.load(), report);
    report.json.set("written", false);
    return Status::kDone;
  }

 private:
  void partition(Model& model, Report& report) {
    RuleSet rules(model.dialect, shipped_packs());
    rules.load(target_);
    warn_of(rules);
    // A failed check partitions again, to find the fault.
    const std::string page = std::exchange(page_, "");
    diff::FlatGraph graph;
    const Placement placement = regraft::partition(model, rules, target_, [&] {
      if (!page.empty()) graph = diff::flatten(model);
    });
    report_placement(report, model, placement);
    if (page.empty()) return;
    diff::write_page(page, placement_page(model, target_, placement, graph).dump());
    report.line("Wrote {}", printable(page));
  }

  TransformOptions options_;
  std::string target_;
  std::string page_;
};

}  // namespace

std::unique_ptr<Command> make_partition_command() { return std::make_unique<Partition>(); }

}  // namespace regraft::cli
