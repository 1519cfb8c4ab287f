#include "pipelines/conversion_steps.h"

#include <algorithm>

#include "ir/dialect.h"

namespace regraft {
namespace {

void forget_records(Value& value) {
  value.declaration_source = value.data_source = {};
  if (!value.is_input()) value.declared = nullptr;
}

}  // namespace

void import_dialect(Model& model, std::string_view dialect, int64_t version) {
  Graph& graph = model.graph();
  std::erase_if(graph.opsets, [dialect](const Opset& opset) { return opset.domain == dialect; });
  graph.opsets.insert(graph.opsets.begin(), {find_dialect(dialect)->name(), version});
}

void forget_source(Model& model) {
  Graph& graph = model.graph();
  model.keep_alive(std::exchange(model.format_state, nullptr));
  model.write_inferred_types = true;
  for (Value* input : graph.inputs()) forget_records(*input);
  for (Value* constant : graph.constants()) forget_records(*constant);
  for (Node& node : graph) {
    node.source = {};
    for (Attribute& attribute : node.attributes) attribute.source = {};
    for (Value* result : node.results()) {
      if (result != nullptr) forget_records(*result);
    }
  }
  std::erase_if(graph.opsets, [&model](const Opset& opset) {
    return opset.domain != model.dialect && nodes_of_domain(model, opset.domain).empty();
  });
}

std::vector<Node*> nodes_of_domain(const Model& model, std::string_view domain) {
  std::vector<Node*> nodes;
  for (Node& node : model.graph()) {
    if (node.op().domain == domain) nodes.push_back(&node);
  }
  return nodes;
}

void append(RewriteReport& report, RewriteReport later) {
  std::ranges::move(later.journal, std::back_inserter(report.journal));
  report.declines.merge(later.declines);
  report.unfolded = std::move(later.unfolded);
  report.invalid = std::move(later.invalid);
}

}  // namespace regraft
