#include "cli/operator_counts.h"

#include <algorithm>
#include <unordered_map>

#include "ir/inference.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

OperatorCounts count(const Model& model, FunctionRef<bool(const Node&)> counts) {
  std::unordered_map<const Op*, int64_t> by_op;
  for (const Graph* graph : model.outermost_graphs()) {
    graph->for_each_node([&](const Node& node) {
      if (!node.op().has(Op::kLiteral) && counts(node)) ++by_op[&node.op()];
    });
  }
  OperatorCounts by_name;
  for (const auto& [op, number] : by_op) by_name[op->qualified_name(model.dialect)] += number;
  return by_name;
}

}  // namespace

OperatorCounts count_operators(const Model& model) {
  return count(model, [](const Node& /*node*/) { return true; });
}

OperatorCounts count_inference_stoppers(const Model& model) {
  return count(model, [&model](const Node& node) {
    // A function's nodes are inferred for each call, so only their operators tell.
    return &node.graph().outermost() == &model.graph() ? stops_inference(node)
                                                       : node.callee == nullptr && node.op().infer == nullptr;
  });
}

void report_operator_changes(Report& report, const OperatorCounts& before, const OperatorCounts& after) {
  std::map<std::string_view, std::pair<int64_t, int64_t>> rows;
  for (const auto& [name, count] : before) rows[name].first = count;
  for (const auto& [name, count] : after) rows[name].second = count;
  int64_t unchanged = 0;
  size_t width = 8;
  for (const auto& [name, counts] : rows) width = std::max(width, std::min<size_t>(name.size(), 40));
  report.line("{:{}}  {:>7}  {:>7}", "Operator", width, "Before", "After");
  for (const auto& [name, counts] : rows) {
    if (counts.first == counts.second) {
      unchanged += counts.first;
    } else {
      report.line("{:{}}  {:7}  {:7}", printable(name), width, counts.first, counts.second);
    }
  }
  if (unchanged > 0) report.line("{:{}}  {:7}  {:7}", "(others)", width, unchanged, unchanged);
  report.json.set("operators_before", Json::object_of(before));
  report.json.set("operators_after", Json::object_of(after));
}

}  // namespace regraft::cli
