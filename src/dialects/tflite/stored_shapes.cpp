#include "dialects/tflite/stored_shapes.h"

#include <algorithm>
#include <set>

#include "dialects/tflite/tensors.h"
#include "dialects/tflite/tflite.h"
#include "ir/clone.h"
#include "ir/declared_shapes.h"
#include "ir/inference.h"

namespace regraft::tfl {
namespace {

bool has_open_size(const Value* input) { return input->type.shape && !input->type.extents(); }

void fix_inputs(const FileState& state, const Graph& graph) {
  for (Value* input : graph.inputs()) {
    if (!has_open_size(input)) continue;
    Shape& shape = *input->type.shape;
    const Extents stored = state.record(input->declaration_source, "Tensor").integers("shape");
    for (size_t i = 0; i < shape.size(); ++i) {
      if (!shape[i].is_static()) shape[i] = stored.size() == shape.size() && stored[i] >= 0 ? stored[i] : 1;
    }
    input->declared = std::make_shared<const Type>(input->type);
  }
}

/// The stored shapes of the results hold for operands of the stored shapes, and for no others.
void fix_results(const FileState& state, Node& node) {
  const auto stored = [&state](const Value& value) -> std::optional<Extents> {
    const Table record = state.record(value.declaration_source, "Tensor");
    if (!record || !value.declared || !value.declared->shape) return std::nullopt;
    const Extents sizes = record.integers("shape");
    return std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }) ? std::nullopt : std::optional(sizes);
  };
  for (const Value* operand : node.operands()) {
    if (operand == nullptr || operand->constant) continue;
    if (!operand->type.extents() || operand->type.extents() != stored(*operand)) return;
  }
  for (Value* result : node.results()) {
    if (result == nullptr || !result->declared) continue;
    const std::optional<Extents> sizes = stored(*result);
    Type type = *result->declared;
    type.shape = sizes ? std::optional(shape_of(*sizes)) : std::nullopt;
    result->declared = std::make_shared<const Type>(std::move(type));
  }
  trust_declared_shapes(node);
}

StoredShape stored_form(const std::optional<Shape>& shape) {
  StoredShape stored{.has_rank = shape.has_value()};
  for (const Dim dim : shape.value_or(Shape())) {
    stored.sizes.push_back(dim.is_static() ? dim.value() : 1);
    stored.signature.push_back(dim.is_static() ? dim.value() : -1);
  }
  return stored;
}

/// The first subgraph, and those of the other signatures.
std::vector<Graph*> entry_graphs(const Model& model) {
  std::set<std::string, std::less<>> numbers;
  for (const Table& signature : state_of(model).root.tables("signature_defs"))
    numbers.insert(std::to_string(signature.integer("subgraph_index")));
  std::vector<Graph*> graphs{&model.graph()};
  for (const Function& function : model.functions) {
    if (function.op->domain == kSubgraphDomain && numbers.contains(function.op->name)) graphs.push_back(function.body);
  }
  return graphs;
}

void fix_graph(Model& model, Graph& graph) {
  const auto is_uninferred = [](const Node& node) { return node.callee == nullptr && node.op().infer == nullptr; };
  const bool is_open = std::ranges::any_of(graph.inputs(), has_open_size);
  bool has_gaps = false;
  for (const Node& node : graph) has_gaps |= is_uninferred(node);
  if (!is_open && !has_gaps) return;
  fix_inputs(state_of(model), graph);
  graph.sort();
  for (Node& node : graph) {
    if (is_uninferred(node)) fix_results(state_of(model), node);
    infer(node);
  }
  model.write_inferred_types |= is_open;
}

}  // namespace

void fix_stored_shapes(Model& model) {
  for (Graph* graph : entry_graphs(model)) fix_graph(model, *graph);
}

StoredShapes::StoredShapes(const Model& model) : state_(state_of(model)) {
  for (const Graph* graph : entry_graphs(model)) add_entry(*graph);
}

void StoredShapes::add_entry(const Graph& graph) {
  for (const Value* input : graph.inputs()) {
    const Table record = state_.record(input->declaration_source, "Tensor");
    const bool is_as_read =
        record && (!input->type.shape || stored_form(input->type.shape) == stored_form(read_shape(record)));
    has_new_input_shapes_ |= state_.file && !is_as_read;
  }
  if (std::ranges::none_of(graph.inputs(), has_open_size)) return;
  Model scratch(graph.model().dialect);
  clone_graph(graph, scratch.graph());
  fix_inputs(state_, scratch.graph());
  infer(scratch.graph());
  const auto note = [this](std::span<Value* const> values, std::span<Value* const> twins) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i] != nullptr && twins[i]->type.shape) in_one_run_[values[i]] = *twins[i]->type.shape;
    }
  };
  note(graph.inputs(), scratch.graph().inputs());
  auto twin = scratch.graph().begin();
  for (const Node& node : graph) {
    note(node.results(), (*twin).results());
    ++twin;
  }
}

std::optional<StoredShape> StoredShapes::of(const Value& value) const {
  const Table record = state_.record(value.declaration_source, "Tensor");
  StoredShape claim = stored_form(record ? read_shape(record) : value.declared ? value.declared->shape : std::nullopt);
  if (record) claim.sizes = record.integers("shape");
  if (!value.type.shape) return record ? std::nullopt : std::optional(claim);

  StoredShape stored = stored_form(value.type.shape);
  const bool has_claim = claim.sizes.size() == stored.sizes.size();
  const auto run = in_one_run_.find(&value);
  const bool has_run = run != in_one_run_.end() && run->second.size() == stored.sizes.size();
  for (size_t i = 0; i < stored.sizes.size(); ++i) {
    if (stored.signature[i] >= 0) continue;
    if (has_claim) stored.sizes[i] = claim.sizes[i];
    if (has_run && run->second[i].is_static()) stored.sizes[i] = run->second[i].value();
    if (has_claim && !has_new_input_shapes_ && claim.signature[i] == stored.sizes[i])
      stored.signature[i] = stored.sizes[i];
  }
  const bool may_be_looser = !has_new_input_shapes_ && !value.constant;
  const bool is_right = stored.sizes == claim.sizes && (may_be_looser || stored.signature == claim.signature);
  return record && is_right ? std::nullopt : std::optional(stored);
}

}  // namespace regraft::tfl
