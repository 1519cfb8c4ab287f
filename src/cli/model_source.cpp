#include "cli/model_source.h"

#include <unordered_set>

#include "check/array_files.h"
#include "cli/subject.h"
#include "dialects/tf/functions.h"
#include "pipelines/model_files.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {

void ModelSource::declare(Arguments& arguments) {
  arguments.positional("IN", "The model: .onnx, .tflite, .pb or .graph", path);
  declare_edits(arguments);
}

void ModelSource::declare_edits(Arguments& arguments) {
  arguments.option({"--input-shape", "NAME:SIZES", "Set a shape, as in x:1,3,224,224; an inner value becomes an input"},
                   edits.input_shapes);
  arguments.option({"--outputs", "NAMES", "Keep what these values need, as in a,b"}, edits.outputs);
  arguments.option({"--dim", "NAME=SIZE", "Set a named dimension of the inputs, as in batch=1"}, edits.dims);
}

Model& ModelSource::load() {
  static auto& kept = *new std::vector<std::unique_ptr<Model>>();
  subject = printable(path) + ": ";
  model_ = kept.emplace_back(load_model(path)).get();
  nodes_in_file_ = model_->node_count();
  for (const Value* input : model_->graph().inputs()) inputs_in_file_.emplace(input->name, input);
  try {
    if (inlines_calls) tf::inline_calls(*model_);
    removed_inputs_ = apply_edits(*model_, edits);
    if (prepare != nullptr) prepare(*model_);
  } catch (const Error& error) {
    fail("{}: {}", printable(path), error.what());
  }
  return *model_;
}

std::unique_ptr<Model> ModelSource::load_again() const {
  std::unique_ptr<Model> model = load_model(path);
  if (inlines_calls) tf::inline_calls(*model);
  apply_edits(*model, edits);
  if (prepare != nullptr) prepare(*model);
  return model;
}

NamedTensors ModelSource::inputs_from(const std::string& npz_path) const {
  NamedTensors inputs = load_inputs(npz_path, *model_);
  const std::unordered_set<std::string_view> removed(removed_inputs_.begin(), removed_inputs_.end());
  std::erase_if(inputs, [&removed](const auto& input) { return removed.contains(input.first); });
  for (auto& [name, tensor] : inputs) {
    if (const auto input = inputs_in_file_.find(name); input != inputs_in_file_.end()) name = input->second->name;
  }
  return inputs;
}

}  // namespace regraft::cli
