#include "check/array_files.h"
#include "cli/commands.h"
#include "cli/model_source.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

class Run final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option({"--inputs", "I.npz", "The inputs, as numpy.savez writes them"}, inputs_);
    arguments.option({"-o,--output", "O.npz", "Where to write the outputs", true}, output_);
    source_.declare(arguments);
    arguments.details("Arrays go by the names of the inputs and outputs. An input that has a default may be left out.");
    arguments.example("run model.onnx --inputs in.npz -o out.npz");
    arguments.example("run model.onnx --inputs in.npz -o inner.npz --outputs /stem/Relu_output_0");
  }

  Status run(Report& report) override {
    if (!output_.ends_with(".npz")) fail("{}: the extension must be .npz", printable(output_));
    source_.inlines_calls = true;
    Model& model = source_.load();
    const NamedTensors inputs = inputs_.empty() ? NamedTensors() : source_.inputs_from(inputs_);
    NamedTensors outputs;
    try {
      outputs = run_model(model, inputs);
    } catch (const Error& error) {
      fail("{}: {}", printable(source_.path), error.what());
    }
    save_arrays(output_, outputs);
    Json list = Json::array();
    for (const auto& [name, tensor] : outputs) {
      list.push(Json::object(
          {{"name", name}, {"dtype", to_string(tensor.dtype())}, {"shape", Json::array_of(tensor.extents())}}));
      report.line("{}: {}", printable(name), to_string(tensor.type()));
    }
    report.json.set("outputs", std::move(list));
    report.line("Wrote {}", printable(output_));
    return Status::kDone;
  }

 private:
  ModelSource source_;
  std::string inputs_;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<Run>(); }

}  // namespace regraft::cli
