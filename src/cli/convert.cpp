#include "pipelines/convert.h"

#include <map>

#include "cli/commands.h"
#include "cli/rewrite_report.h"
#include "cli/transform.h"
#include "pipelines/model_files.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

/// The text has one line for the nodes that share an operator and a reason.
void report_flex(Report& report, std::span<const FlexOperator> operators) {
  Json list = Json::array();
  std::map<std::pair<std::string_view, std::string_view>, std::vector<const Node*>> alike;
  for (const auto& [node, reason] : operators) {
    list.push(Json::object({{"node", label(*node)}, {"op", node->op().name}, {"reason", reason}}));
    alike[{node->op().name, reason}].push_back(node);
  }
  report.json.set("flex", std::move(list));
  if (!alike.empty()) report.line("Flex operators:");
  for (const auto& [kind, nodes] : alike) {
    report.line("  {} '{}'{}: {}", printable(kind.first), printable(label(*nodes[0])),
                nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "", printable(kind.second));
  }
}

class Convert final : public Command {
 public:
  void declare(Arguments& arguments) override {
    options_.declare(arguments);
    arguments.option({"--rules", "R", "Also apply a rule file or a shipped pack; may be repeated"},
                     conversion_.rules.files);
    arguments.option({"--flex", "MODE",
                      "What stays a TensorFlow operator in TFLite: builtin (what has none; the default), never, "
                      "quantizable or legacy-integer"},
                     flex_mode_);
    arguments.details(
        "The extension picks the format: .onnx, .tflite, .pb for a TensorFlow GraphDef, or .graph for text. A copy to "
        "the same format loses nothing. A GraphDef converts to ONNX and to TFLite.");
    arguments.example("convert model.onnx -o model.graph");
    arguments.example("convert model.onnx -o backbone.onnx --input-shape image:1,3,224,224 --outputs features");
    arguments.example("convert frozen.pb -o model.onnx --check");
    arguments.example("convert frozen.pb -o model.tflite --flex never");
  }

  Status run(Report& report) override {
    conversion_.flex = parse_flex_mode(flex_mode_);
    options_.source.inlines_calls = dialect_of_format(options_.output).value_or("tf") != "tf";
    const auto change = [&](Model& model) {
      RuleSet rules(model.dialect, shipped_packs());
      const ConvertReport outcome = converted(model, rules);
      warn_of(rules);
      report_rewrites(report, outcome.rewrites, outcome.given, false);
      report_flex(report, outcome.flex);
    };
    return run_transform(options_, report, change);
  }

 private:
  ConvertReport converted(Model& model, RuleSet& rules) const {
    // A mistake in a rule file names that file, and not the model.
    rewrite_stages(rules, conversion_.rules);
    const std::string dialect(dialect_of_format(options_.output).value_or(model.dialect));
    try {
      return convert(model, dialect, rules, conversion_);
    } catch (const Error& error) {
      fail("{}: {}", printable(options_.source.path), error.what());
    }
  }

  TransformOptions options_;
  ConvertOptions conversion_;
  std::string flex_mode_ = "builtin";
};

}  // namespace

std::unique_ptr<Command> make_convert_command() { return std::make_unique<Convert>(); }

}  // namespace regraft::cli
