#include "pipelines/optimize.h"

#include <algorithm>

#include "cli/commands.h"
#include "cli/operator_counts.h"
#include "cli/rewrite_report.h"
#include "cli/transform.h"
#include "dialects/onnx/opset_raising.h"
#include "pipelines/rescues.h"
#include "pipelines/shipped_packs.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

void report_obstacle(Report& report, std::string_view key, const OperatorCounts& counts, std::string_view note) {
  report.json.set(key, Json::object_of(counts));
  std::string list;
  for (const auto& [name, count] : counts) add_item(list, fmt::format("{} ({})", printable(name), count));
  if (!list.empty()) report.line("note: {}: {}", note, list);
}

void report_obstacles(Report& report, const Model& model, const RewriteReport& rewrites) {
  OperatorCounts too_large;
  OperatorCounts not_evaluated;
  for (const auto& [id, entry] : rewrites.unfolded) {
    ++(entry.second == Folder::Outcome::kTooLarge ? too_large : not_evaluated)[operator_name(*entry.first)];
  }
  report_obstacle(report, "stops_inference", count_inference_stoppers(model), "shape inference stops at");
  report_obstacle(report, "stops_folding", not_evaluated, "constant, but not evaluated");
  report_obstacle(report, "too_large_to_fold", too_large, "constant, but past --fold-limit");
  if (!rewrites.invalid.empty()) {
    const auto& [node, problem] = rewrites.invalid.begin()->second;
    report.line("note: {} cannot run, and stays as it is: {}", describe(*node), printable(problem));
  }
  const auto overridable = std::ranges::count_if(
      model.graph().inputs(), [](const Value* input) { return input->default_value && !input->uses().empty(); });
  report.json.set("overridable_initializers", overridable);
  if (overridable > 0) {
    report.line(
        "note: {} initializer{} also listed as input, and so not constant; if no caller overrides them, add "
        "--freeze-initializers",
        overridable, overridable == 1 ? " is" : "s are");
  }
}

void report_rescues(Report& report, const RewriteReport& rewrites) {
  Json list = Json::array();
  for (const AddedWork& each : added_work(rewrites)) {
    list.push(Json::object(
        {{"rule", each.rule}, {"node", label(*each.node)}, {"added_macs", each.macs}, {"added_bytes", each.bytes}}));
    report.line("{} at {}: {:+} multiply-accumulates, {:+} bytes written", printable(each.rule), describe(*each.node),
                each.macs, each.bytes);
  }
  report.json.set("rescued", std::move(list));
}

class Optimize final : public Command {
 public:
  void declare(Arguments& arguments) override {
    options_.declare(arguments);
    arguments.option({"--rules", "R", "Add a rule file or a shipped pack; may be repeated"}, choice_.files);
    arguments.option({"--target", "T", "Add the rules that suit a target, such as ethos-u55"}, choice_.target);
    arguments.option({"--skip", "NAME", "Leave out a rule, a tag or a pack; may be repeated"}, choice_.skip);
    arguments.option({"--opset", "N", "Raise an ONNX model's opset first, so that newer operators can form"}, opset_);
    arguments.size_option({"--fold-limit", "SIZE", "How much one folded constant may add to the model (1MiB)"},
                          engine_.fold_limit);
    arguments.flag("--trace", "List each rewrite", trace_);
    arguments.details(
        "Folds constants and shape arithmetic, merges duplicates, removes dead nodes and applies the shipped rules. "
        "Results stay the same, but for the order of float rounding, which --skip reorders_rounding keeps too.");
    arguments.example("optimize model.onnx -o out.onnx");
    arguments.example("optimize model.onnx -o out.onnx --dim batch=1 --check");
    arguments.example("optimize model.onnx -o out.onnx --rules my.rules --skip fuse_gelu");
    arguments.example("optimize model.tflite -o out.tflite --target ethos-u55");
  }

  Status run(Report& report) override {
    if (!choice_.target.empty()) options_.source.prepare = prepare_for_rescues;
    const auto change = [&](Model& model) {
      RuleSet rules(model.dialect, shipped_packs());
      const std::vector<Stage> stages = optimize_stages(rules, model.dialect, choice_);
      warn_of(rules);
      const OperatorCounts before = count_operators(model);
      if (opset_) onnx::raise_opset(model, *opset_);
      const RewriteReport rewrites = optimize(model, stages, engine_);
      const auto given = choice_.files.empty() ? std::vector<const Rule*>() : stages[0].rules;
      std::ranges::copy(rewrites.undoings(given), std::back_inserter(model.warnings));
      report_rewrites(report, rewrites, given, trace_);
      report_operator_changes(report, before, count_operators(model));
      if (!choice_.target.empty()) report_rescues(report, rewrites);
      report_obstacles(report, model, rewrites);
    };
    return run_transform(options_, report, change);
  }

 private:
  TransformOptions options_;
  RuleChoice choice_;
  RewriteOptions engine_;
  std::optional<int64_t> opset_;
  bool trace_ = false;
};

}  // namespace

std::unique_ptr<Command> make_optimize_command() { return std::make_unique<Optimize>(); }

}  // namespace regraft::cli
