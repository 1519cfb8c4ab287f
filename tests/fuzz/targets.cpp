// The libFuzzer targets, in one program: the variable TARGET picks one. tests/fuzz/run.py drives them.
// An `Error` is a fine answer to any input. Any other exception is a finding, as is a result that does not read back.

#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>
#include <string_view>

#include "check/array_files.h"
#include "ir/text_reader.h"
#include "pipelines/convert.h"
#include "pipelines/dialects.h"
#include "pipelines/model_files.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"
#include "support/output_file.h"

namespace regraft {
namespace {

/// The readers map files, so an input becomes one, in the current folder.
std::string stored(std::string_view bytes, const std::string& extension) {
  std::string path = "in" + extension;
  OutputFile file(path);
  file.write(bytes);
  file.commit();
  return path;
}

/// Loading them takes longer than most inputs do.
RuleSet& shipped_rules(const std::string& dialect) {
  static std::map<std::string, RuleSet> sets;
  return sets.try_emplace(dialect, dialect, shipped_packs()).first->second;
}

void save_and_reload(Model& model, const std::string& extension) {
  save_model(model, "out" + extension);
  try {
    load_model("out" + extension);
  } catch (const Error& error) {
    throw std::logic_error(std::string("the result does not read back: ") + error.what());
  }
}

/// A few bytes can rightly stand for a constant of gigabytes, and writing that out is no finding.
void skip_if_large(const Graph& graph) {
  const auto check = [](const Tensor& tensor) {
    if (tensor.size() > int64_t{1} << 20) fail("skipped");
  };
  for (const Value* constant : graph.constants()) check(constant->constant);
  for (const Value* input : graph.inputs()) check(input->default_value);
  for (const Node& node : graph) {
    for (const Graph* body : node.bodies()) skip_if_large(*body);
    for (const Attribute& attribute : node.attributes) {
      if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) check(*tensor);
    }
  }
}

std::unique_ptr<Model> loaded(std::string_view bytes, const std::string& extension) {
  std::unique_ptr<Model> model = load_model(stored(bytes, extension));
  skip_if_large(model->graph());
  return model;
}

void optimize_file(std::string_view bytes, const std::string& extension) {
  const std::unique_ptr<Model> model = loaded(bytes, extension);
  optimize(*model, optimize_stages(shipped_rules(model->dialect), model->dialect, {}), {});
  save_and_reload(*model, extension);
}

/// The size picks the command, so that a mutation can change it and a finding is still a plain model.
void fuzz_graphdef(std::string_view bytes) {
  if (bytes.size() % 3 == 0) return optimize_file(bytes, ".pb");
  const std::string extension = bytes.size() % 3 == 1 ? ".onnx" : ".tflite";
  const std::unique_ptr<Model> model = loaded(bytes, ".pb");
  convert(*model, dialect_of_format(extension).value_or(""), shipped_rules("tf"), {});
  save_and_reload(*model, extension);
}

void fuzz_npz(std::string_view bytes) {
  if (bytes.starts_with("\x93NUMPY")) {
    save_arrays("out.npz", {{"x", load_array(stored(bytes, ".npy"), "x")}});
  } else {
    static const auto model = read_text(Source("model", "graph(x: bf16[n], y: i4[2], z: string[n]) { return x }"));
    save_arrays("out.npz", load_inputs(stored(bytes, ".npz"), *model));
  }
}

/// Rules, and after a zero byte a graph to apply them to.
void fuzz_rules(std::string_view bytes) {
  const size_t end = bytes.find('\0');
  RuleSet set("onnx", shipped_packs());
  const Stage stage{.rules = set.load(Source("in.rules", bytes.substr(0, end))).rules};
  if (end == std::string_view::npos) return;
  rewrite(*loaded(bytes.substr(end + 1), ".graph"), {&stage, 1});
}

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string_view, Target> targets = {
      {"onnx", [](std::string_view bytes) { optimize_file(bytes, ".onnx"); }},
      {"tflite", [](std::string_view bytes) { optimize_file(bytes, ".tflite"); }},
      {"graphdef", fuzz_graphdef},
      {"text", [](std::string_view bytes) { optimize_file(bytes, ".graph"); }},
      {"npz", fuzz_npz},
      {"rules", fuzz_rules},
  };
  const char* name = std::getenv("TARGET");
  const auto target = targets.find(name != nullptr ? name : "");
  if (target == targets.end()) fail("TARGET must be onnx, tflite, graphdef, text, npz or rules");
  register_builtin_dialects();
  return target->second;
}

}  // namespace
}  // namespace regraft

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const regraft::Target target = regraft::chosen_target();
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const regraft::Error&) {
    // A refusal is no finding.
  }
  return 0;
}
