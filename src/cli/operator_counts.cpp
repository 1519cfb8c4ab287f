#include "cli/operator_counts.h"

#include <unordered_map>

#include "ir/inference.h"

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

}  // namespace regraft::cli
