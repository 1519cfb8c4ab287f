#include "pipelines/fuse.h"

#include "cli/commands.h"
#include "cli/rewrite_report.h"
#include "cli/transform.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

Json json_of(std::span<const fuse::Declined> list) {
  Json entries = Json::array();
  for (const auto& [node, reason] : list)
    entries.push(Json::object({{"node", label(*node)}, {"op", operator_name(*node)}, {"reason", reason}}));
  return entries;
}

Json json_of(const fuse::Fused& fused) {
  Json nodes = Json::array();
  for (const Node* node : fused.region) nodes.push(label(*node));
  Json operands = Json::array();
  for (const fuse::Access& access : fused.operands) {
    Json strides = Json::array();
    for (const Dim stride : access.strides)
      strides.push(stride.is_static() ? Json(stride.value()) : Json(to_string(stride)));
    operands.push(Json::object({{"name", access.operand}, {"access", access.kind}, {"strides", strides}}));
  }
  return Json::object({{"node", label(*fused.region[0])},
                       {"nodes", nodes},
                       {"program", fused.program},
                       {"operands", operands},
                       {"stops", json_of(fused.stops)}});
}

void report_fusion(Report& report, const fuse::FusionReport& fusion) {
  Json entries = Json::array();
  for (const fuse::Fused& fused : fusion.fused) {
    entries.push(json_of(fused));
    std::string operators;
    for (const Node* node : std::span(fused.region).subspan(1)) operators += ' ' + printable(node->op().name);
    report.line("Fused {}{}{}", describe(*fused.region[0]), operators.empty() ? "" : " with", operators);
    for (const auto& [node, reason] : fused.stops)
      report.line("  stopped before {}, which {}", describe(*node), printable(reason));
  }
  for (const auto& [node, reason] : fusion.declined) report.line("Left {}: {}", describe(*node), printable(reason));
  report.line("Fused {} of {} products.", fusion.fused.size(), fusion.fused.size() + fusion.declined.size());
  if (!fusion.fused.empty()) report.line("ONNX Runtime needs libregraft_ort.so to run the result.");
  report.json.set("fused", std::move(entries));
  report.json.set("declined", json_of(fusion.declined));
  report.json.set("applied", Json::object_of(fusion.applied));
}

class Fuse final : public Command {
 public:
  void declare(Arguments& arguments) override {
    options_.declare(arguments);
    arguments.flag("--all", "Fuse wherever it is possible, also where it gains nothing", all_);
    arguments.flag("--undo", "Turn fused nodes back into standard operators", undo_);
    arguments.option({"--rules", "R", "More rules for the lowering and the analysis; may be repeated"}, choice_.files);
    arguments.option({"--skip", "NAME", "Leave out a rule or a tag; may be repeated"}, choice_.skip);
    arguments.details(
        "Joins each float32 MatMul or Gemm of an ONNX model with the element-wise operators after it. ONNX Runtime "
        "runs the result through libregraft_ort.so.");
    arguments.example("fuse model.onnx -o fused.onnx --check");
    arguments.example("fuse fused.onnx -o standard.onnx --undo");
  }

  Status run(Report& report) override {
    if (undo_ && (all_ || !choice_.files.empty() || !choice_.skip.empty()))
      fail("--undo takes no --all, --rules or --skip");
    const auto change = [&](Model& model) {
      if (model.dialect != "onnx") fail("{}: fuse takes ONNX models", printable(model.path));
      if (undo_) return undo(model, report);
      RuleSet rules(model.dialect, shipped_packs());
      const fuse::FusionOptions options = fusion_options(rules, choice_, all_);
      warn_of(rules);
      report_fusion(report, fuse::fuse_products(model, options));
    };
    return run_transform(options_, report, change);
  }

 private:
  static void undo(Model& model, Report& report) {
    try {
      const int64_t count = fuse::undo_fusion(model);
      report.line("Undid {}.", counted(count, "fused node"));
      report.json.set("undone", count);
    } catch (const Error& error) {
      fail("{}: {}", printable(model.path), error.what());
    }
    report.json.set("fused", Json::array());
    report.json.set("declined", Json::array());
  }

  TransformOptions options_;
  RuleChoice choice_;
  bool all_ = false;
  bool undo_ = false;
};

}  // namespace

std::unique_ptr<Command> make_fuse_command() { return std::make_unique<Fuse>(); }

}  // namespace regraft::cli
