#include "fuse/access_analysis.h"

#include <algorithm>
#include <unordered_set>

#include "fuse/epilogue.h"
#include "ir/clone.h"
#include "ir/dialect.h"

namespace regraft::fuse {
namespace {

constexpr std::string_view kKernelMark = "in_kernel";
constexpr std::string_view kProductMark = "product";

void prepare(Graph& graph) {
  for (Node& node : graph) {
    if (tile_operator_of(node) != nullptr) node.marks = {kKernelMark};
  }
  Value* product = graph.inputs()[0];
  Node& entry = graph.make_node(resolve_op("onnx", "Identity"), {&product, 1});
  entry.marks = {kProductMark};
  product->replace_uses_with(*entry.result());
  graph.insert_before(*graph.begin(), entry);
}

bool is_consumed(const Value& value) {
  const Node* node = value.producer();
  return node != nullptr && &node->op() == &resolve_op("access", "down") &&
         node->operand(0) == value.graph().inputs()[0];
}

/// The mark that a rule left on the nearest node that it could not consume.
std::string reason_for(const Value& value) {
  std::vector<const Node*> pending = {value.producer()};
  for (size_t i = 0; i < pending.size(); ++i) {
    if (pending[i] == nullptr || std::ranges::count(pending[i]->marks, kProductMark) > 0) continue;
    if (!pending[i]->marks.empty() && pending[i]->marks.back() != kKernelMark)
      return std::string(pending[i]->marks.back());
    for (const Value* operand : pending[i]->operands()) {
      if (operand != nullptr && std::ranges::count(pending, operand->producer()) == 0)
        pending.push_back(operand->producer());
    }
  }
  return "is no element-wise operator that the kernel has";
}

}  // namespace

std::vector<std::string_view> keep_fusible(Region& region, const RegionCopy& copy, std::span<const Stage> stages,
                                           std::vector<Declined>& stops) {
  const std::unique_ptr<Model> topology = clone_model(copy.model());
  prepare(topology->graph());
  std::vector<std::string_view> applied;
  for (const JournalEntry& entry : rewrite(*topology, stages).journal) applied.push_back(entry.name);
  const std::unordered_set<const Value*> computable = computable_values(copy);
  for (size_t i = 0; i < region.size();) {
    const Node& node = *region[i];
    const Value& left = RegionCopy::stored(*topology, copy.output_of(node));
    if (is_consumed(left) && computable.contains(&copy.value_of(node))) {
      ++i;
      continue;
    }
    stops.push_back({&node, is_consumed(left) ? "is not something that the kernel can compute" : reason_for(left)});
    remove_from(region, node);
  }
  return applied;
}

}  // namespace regraft::fuse
