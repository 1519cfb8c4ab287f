#include "pipelines/convert.h"

#include <algorithm>
#include <set>

#include "dialects/tf/control_edges.h"
#include "dialects/tf/functions.h"
#include "ir/pruning.h"
#include "pipelines/conversion_steps.h"
#include "pipelines/refusal.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

/// The first with bitwise operators, and older than the runtimes in use.
constexpr int64_t kOnnxOpset = 18;
constexpr int64_t kTfliteSchema = 3;

void prepare_graphdef(Model& model) {
  Graph& graph = model.graph();
  if (graph.outputs().empty()) fail("the graph has no output\nhelp: name some with --outputs");
  remove_unreachable(graph);
  tf::inline_calls(model);
  if (const int64_t count = tf::drop_idle_control_edges(graph, tf::Assertions::kDrop); count > 0) {
    model.warnings.push_back(fmt::format("{} Assert node{} left out", count, count == 1 ? " is" : "s are"));
  }
  remove_unreachable(graph);
}

void warn_of_unknown_ranks(Model& model, std::string_view consequence) {
  for (const Value* input : model.graph().inputs()) {
    if (input->type.shape) continue;
    model.warnings.push_back(
        fmt::format("the input '{}' has no rank, {}; set one with --input-shape", printable(input->name), consequence));
  }
}

void graphdef_to_onnx(Model& model, RuleSet& set, const ConvertOptions& options, ConvertReport& report) {
  model.dialect = "onnx";
  const Stage stages[] = {
      {.rules = set.load("tf-to-onnx-prepare").rules, .folds_constants = true, .removes_dead = true},
      {.rules = set.load("tf-to-onnx").rules}};
  append(report.rewrites, rewrite(model, stages, options.engine));
  refuse_unconverted(model, nodes_of_domain(model, "tf"), "ONNX", stages[1].rules);
  std::vector<Stage> cleaning = optimize_stages(set, "onnx", {});
  append_new(cleaning[kFoldingStage].rules, set.load("tf-to-onnx-layout").rules);
  append(report.rewrites, optimize(model, cleaning, options.engine));
  warn_of_unknown_ranks(model, "which ONNX's checker demands");
}

void graphdef_to_tflite(Model& model, RuleSet& set, const ConvertOptions& options, ConvertReport& report) {
  report.flex = convert_to_tflite(model, set, options.flex, options.engine, report.rewrites);
  warn_of_unknown_ranks(model, "so it must be resized before the model runs");
}

struct Route {
  std::string_view from;
  std::string_view to;
  int64_t version;

  /// Leaves the operators as they are.
  void (*prepare)(Model&);
  void (*lower)(Model&, RuleSet&, const ConvertOptions&, ConvertReport&);
};

constexpr Route kRoutes[] = {
    {"tf", "onnx", kOnnxOpset, prepare_graphdef, graphdef_to_onnx},
    {"tf", "tfl", kTfliteSchema, prepare_graphdef, graphdef_to_tflite},
};

const Route& route_between(std::string_view from, std::string_view to) {
  std::string known;
  for (const Route& route : kRoutes) {
    if (route.from == from && route.to == to) return route;
    add_item(known, fmt::format("{} to {}", route.from, route.to));
  }
  fail("there is no conversion from the dialect {} to {}\nhelp: there are these: {}", printable(from), to, known);
}

/// Why the user's rules left nodes that they matched, which may be why a conversion fails.
std::string notes_on_declines(const RewriteReport& report) {
  std::string notes;
  for (const auto& [name, decline] : report.declines) {
    if (!decline.node->is_attached()) continue;
    notes += fmt::format("\nnote: {} matched {}, but {}", printable(name), describe(*decline.node), decline.reason);
  }
  return notes;
}

bool matches_in(const Rule& rule, std::string_view domain) {
  std::vector<const Pattern*> pending = rule.roots;
  std::set<const Pattern*> seen;
  while (!pending.empty()) {
    const Pattern* pattern = pending.back();
    pending.pop_back();
    if (pattern->op != nullptr && pattern->op->domain == domain) return true;
    if (seen.insert(pattern).second) pending.insert(pending.end(), pattern->children.begin(), pattern->children.end());
  }
  return false;
}

}  // namespace

ConvertReport convert(Model& model, std::string_view dialect, RuleSet& set, const ConvertOptions& options) {
  ConvertReport report{.given = rewrite_stages(set, options.rules)[0].rules};
  const auto run = [&](const Stage& stage) {
    if (!stage.rules.empty()) append(report.rewrites, rewrite(model, {&stage, 1}, options.engine));
  };
  if (options.flex != FlexMode::kBuiltin && (model.dialect != "tf" || dialect != "tfl")) {
    fail("--flex is for converting a GraphDef to TFLite");
  }
  if (model.dialect == dialect) {
    run({report.given});
    return report;
  }
  const Route& route = route_between(model.dialect, dialect);
  Stage before;
  Stage after;
  for (const Rule* rule : report.given) (matches_in(*rule, route.from) ? before : after).rules.push_back(rule);
  route.prepare(model);
  import_dialect(model, route.to, route.version);
  run(before);
  const std::string notes = notes_on_declines(report.rewrites);
  try {
    route.lower(model, set, options, report);
  } catch (const Error& error) {
    throw Error(error.what() + notes);
  }
  run(after);
  forget_source(model);
  return report;
}

}  // namespace regraft
