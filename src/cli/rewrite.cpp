#include "cli/commands.h"
#include "cli/rewrite_report.h"
#include "cli/transform.h"
#include "pipelines/optimize.h"
#include "pipelines/shipped_packs.h"

namespace regraft::cli {
namespace {

class Rewrite final : public Command {
 public:
  void declare(Arguments& arguments) override {
    options_.declare(arguments);
    arguments.option({"--rules", "R", "A rule file or a shipped pack; may be repeated", true}, choice_.files);
    arguments.option({"--tag", "T", "Only the rules with this tag or name; may be repeated"}, choice_.only);
    arguments.option({"--skip", "NAME", "Leave out a rule or a tag; may be repeated"}, choice_.skip);
    arguments.flag("--once", "Rewrite each node once at most, and no node that a rule made", engine_.once);
    arguments.size_option({"--fold-limit", "SIZE", "How much new constants may add to the model (1MiB)"},
                          engine_.fold_limit);
    arguments.flag("--trace", "List each rewrite", trace_);
    arguments.details(
        "Applies the rules until none matches, and removes the nodes that they leave dead. Nothing else changes.");
    arguments.example("rewrite model.onnx -o patched.onnx --rules my.rules --check");
    arguments.example("rewrite model.onnx -o fused.onnx --rules activations --tag fuse_gelu");
  }

  Status run(Report& report) override {
    const auto change = [&](Model& model) {
      RuleSet rules(model.dialect, shipped_packs());
      const std::vector<Stage> stages = rewrite_stages(rules, choice_);
      warn_of(rules);
      const RewriteReport rewrites = rewrite(model, stages, engine_);
      report_rewrites(report, rewrites, stages[0].rules, trace_);
      if (rewrites.journal.empty()) report.line("No rule applied.");
    };
    return run_transform(options_, report, change);
  }

 private:
  TransformOptions options_;
  RuleChoice choice_;
  RewriteOptions engine_;
  bool trace_ = false;
};

}  // namespace

std::unique_ptr<Command> make_rewrite_command() { return std::make_unique<Rewrite>(); }

}  // namespace regraft::cli
