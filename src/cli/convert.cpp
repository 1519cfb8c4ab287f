#include "cli/commands.h"
#include "cli/transform.h"

namespace regraft::cli {
namespace {

class Convert final : public Command {
 public:
  void declare(Arguments& arguments) override {
    options_.declare(arguments);
    arguments.details(
        "The extension picks the format: .onnx, or .graph for text. A copy to the same format loses nothing.");
    arguments.example("convert model.onnx -o model.graph");
    arguments.example("convert model.onnx -o backbone.onnx --input-shape image:1,3,224,224 --outputs features");
  }

  Status run(Report& report) override {
    return run_transform(options_, report, [](Model& /*model*/) {}).status;
  }

 private:
  TransformOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_convert_command() { return std::make_unique<Convert>(); }

}  // namespace regraft::cli
