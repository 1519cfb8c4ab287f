#include <algorithm>

#include "cli/commands.h"
#include "cli/model_source.h"
#include "cli/operator_counts.h"
#include "ir/inference.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

Json dims_json(std::span<const Dim> dims) {
  Json list = Json::array();
  for (const Dim dim : dims) {
    if (dim.is_static()) {
      list.push(dim.value());
    } else {
      list.push(dim.is_unknown() ? Json() : Json(to_string(dim)));
    }
  }
  return list;
}

Json value_json(const Value& value) {
  const Type& type = value.type;
  Json json = Json::object({{"name", value.name},
                            {"type", to_string(type)},
                            {"dtype", type.dtype == DType::kUnknown ? Json() : Json(to_string(type.dtype))},
                            {"shape", type.shape ? dims_json(*type.shape) : Json()},
                            {"constant", static_cast<bool>(value.constant)}});
  if (const auto elements = value.contents()) json.set("elements", dims_json(*elements));
  if (value.producer() != nullptr) json.set("op", operator_name(*value.producer()));
  if (value.is_input()) json.set("has_default", static_cast<bool>(value.default_value));
  if (value.graph().owner() != nullptr) json.set("inside", label(*value.graph().owner()));
  return json;
}

std::string value_line(const Value& value) {
  std::string line = fmt::format("  {}: {}", printable(value.name), to_string(value.type));
  if (const auto elements = value.contents()) {
    line += " = " + to_string(*elements);
  } else if (value.constant) {
    line += " (constant)";
  }
  return value.default_value ? line + " (has a default)" : line;
}

void report_values(Report& report, std::string_view key, std::string_view title, std::span<Value* const> values) {
  Json list = Json::array();
  report.line("{}:", title);
  for (const Value* value : values)
    report.wants_json ? list.push(value_json(*value)) : report.line("{}", value_line(*value));
  report.json.set(key, std::move(list));
}

void report_counts(Report& report, std::string_view key, std::string_view title, const OperatorCounts& counts) {
  report.json.set(key, Json::object_of(counts));
  if (counts.empty()) return;
  std::vector<std::pair<int64_t, std::string_view>> rows;
  for (const auto& [name, count] : counts) rows.emplace_back(-count, name);
  std::ranges::sort(rows);
  report.line("{}:", title);
  for (const auto& [negated, name] : rows) report.line("{:7}  {}", -negated, printable(name));
}

void add_values(const Graph& graph, std::vector<Value*>& values) {
  values.insert(values.end(), graph.inputs().begin(), graph.inputs().end());
  for (Value* constant : graph.constants()) {
    if (!constant->name.empty()) values.push_back(constant);
  }
  for (const Node& node : graph) {
    for (const Graph* body : node.bodies()) add_values(*body, values);
    std::ranges::copy_if(node.results(), std::back_inserter(values),
                         [](const Value* value) { return value != nullptr; });
  }
}

void report_file(Report& report, const Model& model) {
  Json opsets = Json::object();
  std::string versions;
  for (const Opset& opset : model.graph().opsets) {
    opsets.set(opset.domain, opset.version);
    add_item(versions, fmt::format("{} {}", printable(opset.domain), opset.version));
  }
  const int64_t nodes = model.node_count();
  report.line("{}: {}, {} nodes", printable(model.path), readable_size(model.file_size), nodes);
  if (!versions.empty()) report.line("Opsets: {}", versions);
  if (!model.functions.empty()) report.line("Functions: {}", model.functions.size());
  report.json = Json::object({{"dialect", model.dialect},
                              {"bytes", model.file_size},
                              {"nodes", nodes},
                              {"opsets", opsets},
                              {"functions", model.functions.size()}});
}

void report_operators(Report& report, const Model& model) {
  report_counts(report, "operators", "Operators", count_operators(model));
  report_counts(report, "stops_inference", "Inference stops at", count_inference_stoppers(model));
}

/// A node that can never run, and why.
using Problem = std::pair<const Node*, std::string>;

std::vector<Problem> infer_noting_problems(Graph& graph) {
  infer_inputs(graph);
  std::vector<Problem> problems;
  for (Node& node : graph) {
    if (std::optional<std::string> reason = infer(node)) problems.emplace_back(&node, std::move(*reason));
  }
  return problems;
}

void report_problems(Report& report, const std::vector<Problem>& problems) {
  Json list = Json::array();
  for (const auto& [node, reason] : problems) {
    list.push(Json::object({{"node", label(*node)}, {"op", operator_name(*node)}, {"reason", reason}}));
    report.line("{} cannot run: {}", describe(*node), reason);
  }
  report.json.set("problems", std::move(list));
}

class Info final : public Command {
 public:
  void declare(Arguments& arguments) override {
    source_.declare(arguments);
    arguments.flag("--values", "List every value with its inferred type and known elements", lists_values_);
    arguments.details(
        "Types are inferred from those of the inputs; what the file declares of other shapes is ignored.");
    arguments.example("info model.onnx");
    arguments.example("info model.onnx --values --input-shape input_ids:1,128");
  }

  Status run(Report& report) override {
    Model& model = source_.load();
    Graph& graph = model.graph();
    graph.sort();
    const std::vector<Problem> problems = infer_noting_problems(graph);
    report_file(report, model);
    report_values(report, "inputs", "Inputs", graph.inputs());
    report_values(report, "outputs", "Outputs", graph.outputs());
    report_operators(report, model);
    report_problems(report, problems);
    if (lists_values_) {
      std::vector<Value*> values;
      add_values(graph, values);
      report_values(report, "values", "Values", values);
    }
    return Status::kDone;
  }

 private:
  ModelSource source_;
  bool lists_values_ = false;
};

}  // namespace

std::unique_ptr<Command> make_info_command() { return std::make_unique<Info>(); }

}  // namespace regraft::cli
