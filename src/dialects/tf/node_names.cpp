#include "dialects/tf/node_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "dialects/common/protobuf.h"
#include "dialects/tf/file_state.h"
#include "support/text.h"

namespace regraft::tf {
namespace {

bool may_start_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.'; }
bool is_foreign(char c) { return !may_start_name(c) && c != '_' && c != '/' && c != '-' && c != '>'; }

/// A name that the file gave a node stays, whatever TensorFlow makes of it.
bool is_valid(std::string_view name, const Model& model) {
  const auto* state = dynamic_cast<const FileState*>(model.format_state.get());
  if (state != nullptr && lies_in(state->contents, name)) return true;
  return !name.empty() && may_start_name(name[0]) && std::ranges::none_of(name, is_foreign);
}

}  // namespace

NodeNames::NodeNames(Model& model)
    : model_(model), of_nodes_(model.node_id_limit()), of_values_(model.value_id_limit()), taken_(of_nodes_.size()) {
  const Graph& graph = model.graph();
  for (const Value* input : graph.inputs()) {
    name_interface(*input);
    inputs_.insert(slot_of(*input));
  }
  for (const Value* output : graph.outputs()) name_interface(*output);
  std::vector<const Value*> inner;
  for (const Value* constant : graph.constants()) inner.push_back(constant);
  for (const Node& node : graph) inner.insert(inner.end(), node.results().begin(), node.results().end());
  std::erase(inner, nullptr);
  for (const Value* value : inner) {
    if (value->is_protected) name_interface(*value);
  }
  for (const Value* value : inner) {
    const bool can_keep = value->result_index() == 0 && is_valid(value->name, model) && !is_taken(value->name);
    if (can_keep && slot_of(*value).empty()) slot_of(*value) = take(value->name);
  }
  for (const Node& node : graph) {
    if (of(node).empty()) of_nodes_[node.id()] = take(!label(node).empty() ? label(node) : node.op().name);
  }
  for (const Value* constant : graph.constants()) {
    if (!slot_of(*constant).empty() || constant->uses().empty()) continue;
    const Use use = constant->uses()[0];
    const std::string_view user = use.node == &graph.sink() ? "output" : of(*use.node);
    slot_of(*constant) = take(model.keep(fmt::format("{}/input_{}", user, use.operand)));
  }
}

Endpoint NodeNames::of(const Value& value) const {
  if (value.producer() == nullptr) return {of_values_[value.id()]};
  return {of(*value.producer()), value.result_index()};
}

std::string_view NodeNames::take(std::string_view wanted) {
  if (!is_valid(wanted, model_)) {
    std::string valid(wanted);
    std::ranges::replace_if(valid, is_foreign, '_');
    wanted = model_.keep(valid.empty() || !may_start_name(valid[0]) ? "node" + valid : valid);
  }
  std::string_view name = wanted;
  while (!taken_.insert(name).second) name = model_.keep(fmt::format("{}_{}", wanted, ++*taken_.insert(wanted).first));
  return name;
}

std::string_view& NodeNames::slot_of(const Value& value) {
  return value.producer() != nullptr ? of_nodes_[value.producer()->id()] : of_values_[value.id()];
}

void NodeNames::name_interface(const Value& value) {
  Endpoint wanted = value.producer() != nullptr ? Endpoint::parse(value.name) : Endpoint{value.name};
  const bool fits_port = wanted.port == value.result_index();
  std::string_view& slot = slot_of(value);
  if (fits_port && !slot.empty() && slot == wanted.node) return;
  if (value.is_input() && !slot.empty()) return;
  if (slot.empty() && fits_port && is_valid(wanted.node, model_) && !is_taken(wanted.node)) {
    slot = take(wanted.node);
    return;
  }
  const std::string_view name = take(value.name);
  if (slot.empty() && value.result_index() == 0) {
    slot = name;
  } else {
    aliases_.push_back({name, &value});
  }
  if (name == value.name) return;
  model_.warnings.push_back(
      printable(fmt::format("'{}' is written as '{}', since no node can have that name", value.name, name)));
}

}  // namespace regraft::tf
