#include "pipelines/convert.h"

#include "cli/commands.h"
#include "cli/rewrite_report.h"
#include "cli/transform.h"
#include "pipelines/model_files.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

class Convert final : public Command {
 public:
  void declare(Arguments& arguments) override {
    options_.declare(arguments);
    arguments.option({"--rules", "R", "Also apply a rule file or a shipped pack; may be repeated"},
                     conversion_.rules.files);
    arguments.details(
        "The extension picks the format: .onnx, .tflite, .pb for a TensorFlow GraphDef, or .graph for text. A copy to "
        "the same format loses nothing. A GraphDef converts to ONNX and to TFLite.");
    arguments.example("convert model.onnx -o model.graph");
    arguments.example("convert model.onnx -o backbone.onnx --input-shape image:1,3,224,224 --outputs features");
    arguments.example("convert frozen.pb -o model.onnx --check");
  }

  Status run(Report& report) override {
    const auto change = [&](Model& model) {
      RuleSet rules(model.dialect, shipped_packs());
      const ConvertReport outcome = converted(model, rules);
      warn_of(rules);
      report_rewrites(report, outcome.rewrites, outcome.given, false);
    };
    return run_transform(options_, report, change).status;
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
};

}  // namespace

std::unique_ptr<Command> make_convert_command() { return std::make_unique<Convert>(); }

}  // namespace regraft::cli
