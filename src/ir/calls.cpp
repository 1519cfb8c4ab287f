#include "ir/calls.h"

#include <algorithm>

#include "ir/clone.h"
#include "support/error.h"

namespace regraft {
namespace {

constexpr int64_t kMostExpandedNodes = 100'000;

/// Functions that each call the next one twice make a small file expand exponentially.
void count_expansion(const Graph& graph, int depth, int64_t& count) {
  if (depth > Graph::kDeepestNesting) fail("calls nest deeper than {}", Graph::kDeepestNesting);
  for (const Node& node : graph) {
    if (++count > kMostExpandedNodes) fail("the call expands to more than {} nodes", kMostExpandedNodes);
    if (node.callee != nullptr) count_expansion(*node.callee->body, depth + 1, count);
    for (const Graph* body : node.bodies()) count_expansion(*body, depth + 1, count);
  }
}

/// Null if the call leaves the attribute out and the function has no default.
const AttributeValue* argument(const Node& call, std::string_view name) {
  if (const AttributeValue* given = call.find_attribute(name)) return given;
  const auto found = std::ranges::find(call.callee->defaults, name, &Attribute::name);
  return found == call.callee->defaults.end() ? nullptr : &found->value;
}

void resolve_references(Node& node, const Node& call) {
  for (auto attribute = node.attributes.begin(); attribute != node.attributes.end();) {
    if (const auto* reference = std::get_if<AttributeReference>(&attribute->value)) {
      const AttributeValue* value = argument(call, reference->name);
      if (value == nullptr) {
        attribute = node.attributes.erase(attribute);
        continue;
      }
      if (kind_of(*value) == AttributeKind::kGraph) fail("passing a graph to a function is not supported");
      *attribute = {attribute->name, *value};
    }
    ++attribute;
  }
}

void omit(Value& input) {
  while (!input.uses().empty()) input.uses().back().node->set_operand(input.uses().back().operand, nullptr);
}

}  // namespace

std::unique_ptr<Model> instantiate(const Node& call, std::span<const Facts* const> operands) {
  const Graph& definition = *call.callee->body;
  if (call.operand_count() > definition.inputs().size() || call.results().size() > definition.outputs().size()) {
    fail("the function has only {} inputs and {} outputs", definition.inputs().size(), definition.outputs().size());
  }
  if (!call.bodies().empty()) fail("passing a graph to a function is not supported");
  int64_t count = 0;
  count_expansion(definition, 1, count);

  auto instance = std::make_unique<Model>(call.graph().model().dialect);
  Graph& body = instance->graph();
  clone_graph(definition, body);
  body.for_each_node([&call](Node& node) { resolve_references(node, call); });
  for (size_t i = 0; i < body.inputs().size(); ++i) {
    if (i < operands.size() && operands[i] != nullptr) {
      static_cast<Facts&>(*body.inputs()[i]) = *operands[i];
    } else {
      omit(*body.inputs()[i]);
    }
  }
  body.sort();
  infer(body);
  return instance;
}

void infer_call(Inference& call) {
  std::vector<const Facts*> operands(call.operand_count());
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = call.has_operand(i) ? &call.operand(i) : nullptr;
  std::unique_ptr<Model> instance;
  try {
    instance = instantiate(call.node(), operands);
  } catch (const Error&) {
    // Such a call may well run elsewhere, so it is not reported as one that never can.
    for (Graph* body : call.node().bodies()) {
      for (Value* input : body->inputs()) static_cast<Facts&>(*input) = {};
      infer(*body);
    }
    return;
  }
  for (size_t i = 0; i < call.result_count(); ++i) {
    const Value* output = instance->graph().outputs()[i];
    if (output == nullptr) continue;
    call.set_type(i, output->type);
    if (auto contents = output->contents()) call.set_elements(i, *std::move(contents));
  }
}

}  // namespace regraft
