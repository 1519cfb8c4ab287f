// The module, and whole models.
#include "bindings.h"
#include "dialects/onnx/onnx.h"
#include "diff/results.h"
#include "engine/search.h"
#include "ir/calls.h"
#include "ir/clone.h"
#include "ir/dialect.h"
#include "ir/text_reader.h"
#include "ir/text_writer.h"
#include "pipelines/dialects.h"
#include "pipelines/interface_edits.h"
#include "pipelines/model_files.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::python {
namespace {

/// Python owns the result.
Model* new_model(const std::string& dialect_name, int64_t opset) {
  const Dialect* dialect = find_dialect(dialect_name);
  if (dialect == nullptr) fail("there is no dialect '{}'", printable(dialect_name));
  auto model = std::make_unique<Model>(dialect_name);
  model->graph().opsets.push_back({dialect->name(), opset > 0 ? opset : dialect->default_version()});
  return model.release();
}

/// Writing names values and adds nodes, so it works on a copy.
std::unique_ptr<Model> copy_to_write(const Model& model) { return clone_model(model); }

/// Returns the writer's warnings.
nb::list save(const Model& model, nb::handle path) {
  const std::unique_ptr<Model> copy = copy_to_write(model);
  save_model(*copy, to_bytes(path));
  return list_of(copy->warnings, from_text);
}

nb::bytes to_onnx(const Model& model) {
  const std::string bytes = onnx::write_bytes(*copy_to_write(model));
  return nb::bytes(bytes.data(), bytes.size());
}

/// The function that `call` calls, as a model with the types of this call. Its parameters are no constants.
Model* instance_for(const Node& call) {
  std::vector<Facts> facts(call.operand_count());
  std::vector<const Facts*> operands(facts.size());
  for (size_t i = 0; i < facts.size(); ++i) {
    if (const Value* operand = call.operand(i)) operands[i] = &(facts[i] = {operand->type, {}, operand->contents()});
  }
  return instantiate(call, operands).release();
}

/// Returns the first difference or None, and what was not covered.
nb::tuple compare(Model& a, Model& b, nb::handle given, double tolerance) {
  std::optional<NamedTensors> inputs;
  if (!given.is_none()) {
    inputs.emplace();
    for (const auto [name, tensor] : nb::cast<nb::dict>(given))
      inputs->emplace_back(to_bytes(name), nb::cast<Tensor>(tensor));
  }
  diff::freeze_unshared_defaults(a, b);
  diff::freeze_unshared_defaults(b, a);
  const diff::Results results = diff::compare_results(a, b, inputs, tolerance);
  if (results.not_compared) fail("the results cannot be compared: {}", *results.not_compared);
  return nb::make_tuple(results.difference ? nb::object(from_text(*results.difference)) : nb::none(),
                        list_of(results.not_covered, from_text));
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def("dialect", [](Model& model) { return model.dialect; })
      .def("opset", [](Model& model) { return model.graph().opset(model.dialect).value_or(0); })
      .def("graph", [](Model& model) { return borrowed(&model.graph()); })
      .def("functions",
           [](Model& model) { return list_of(model.functions, [](const Function& each) { return borrowed(&each); }); })
      .def("node_count", &Model::node_count)
      .def("node_id_limit", &Model::node_id_limit)
      .def("prepare", prepare_for_matching)
      .def("sort",
           [](Model& model) {
             for (Graph* graph : model.outermost_graphs()) graph->sort();
           })
      .def("clone", [](Model& model) { return clone_model(model).release(); })
      .def("set_input_shapes", [](Model& model, nb::handle shapes) { apply_edits(model, {to_texts(shapes)}); })
      .def("save", save)
      .def("to_text", [](Model& model) { return from_text(to_text(*copy_to_write(model))); })
      .def("to_onnx", to_onnx);
  module.def("compare", compare, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("instance_for", instance_for);
  module.def("new_model", new_model);
  module.def("load", [](nb::handle path) { return load_model(to_bytes(path)).release(); });
  module.def("from_onnx", [](nb::handle bytes) { return onnx::read_bytes(to_bytes(bytes)).release(); });
  module.def("from_text", [](nb::handle text) { return read_text(Source("<text>", to_bytes(text))).release(); });
}

}  // namespace
}  // namespace regraft::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): nanobind declares it.
  using namespace regraft::python;
  // Programs may well hold models when the interpreter ends.
  nb::set_leak_warnings(false);
  regraft::register_builtin_dialects();
  module.attr("VERSION") = REGRAFT_VERSION;
  const nb::exception<regraft::Error> error(module, "Error");
  error.attr("__module__") = "regraft";
  error.attr("__doc__") = "Bad input or usage.";
  bind_tensors(module);
  bind_graphs(module);
  bind_model(module);
  bind_surgery(module);
  bind_matching(module);
  bind_rewriting(module);
  bind_partitioning(module);
}
