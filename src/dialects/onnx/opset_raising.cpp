#include "dialects/onnx/opset_raising.h"

#include <algorithm>
#include <utility>

#include "dialects/onnx/onnx.h"
#include "dialects/onnx/versions.h"
#include "ir/inference.h"
#include "ir/succession.h"
#include "support/error.h"
#include "support/text.h"

// Most nodes need nothing, since they are presented in the newest spelling. The upgrades here are no rules,
// because no pattern matches a node that has an old meaning.

namespace regraft::onnx {
namespace {

/// A node whose version changes, with what was known of it at the old opset.
struct Change {
  Node* node;
  const Schema* from;
  Node::View view;
};

Value& add_before(Node& position, std::string_view op, std::initializer_list<Value*> operands,
                  std::vector<Attribute> attributes = {}) {
  Node& node = position.graph().make_node(*dialect().find_op(op), operands);
  node.attributes = std::move(attributes);
  node.source = position.source;
  node.is_new = true;
  position.graph().insert_before(position, node);
  infer(node);
  return *node.result();
}

void replace(Node& node, Value& with) {
  with.producer()->name = node.name;
  succeed(*node.result(), with);
  node.graph().erase(node);
}

std::vector<Attribute> written_attributes(const Node& node) {
  std::vector<Attribute> attributes = node.attributes;
  for (Attribute& attribute : attributes) attribute.source = {};
  return attributes;
}

void upgrade_softmax(Node& node) {
  Value* x = node.operand(0);
  Value& flat = add_before(node, "Flatten", {x}, {{"axis", *node.attribute("axis")}});
  Value& normalized = add_before(node, node.op().name, {&flat});
  std::vector<Attribute> attributes;
  if (node.graph().opset(kDomain) >= 14) attributes.push_back({"allowzero", int64_t{1}});
  replace(node, add_before(node, "Reshape", {&normalized, &add_before(node, "Shape", {x})}, attributes));
}

void upgrade_resize(Node& node) {
  if (node.version >= 11) fail("tf_half_pixel_for_nn has no successor");
  Graph& graph = node.graph();
  Value* scales = node.operand(1);
  std::vector<Attribute> attributes = written_attributes(node);
  if (graph.opset(kDomain) < 11)
    return replace(node, add_before(node, "Resize", {node.operand(0), scales}, attributes));
  bool enlarges = node.op().name == "Upsample" || scales->constant;
  for (int64_t i = 0; scales->constant && i < scales->constant.size(); ++i) enlarges &= scales->constant.number(i) >= 1;
  if (!enlarges && Call(node).string_attribute("mode") == "nearest")
    fail("it may shrink, and then rounds in a way of its own");
  attributes.push_back({"coordinate_transformation_mode", "asymmetric"});
  attributes.push_back({"nearest_mode", "floor"});
  Value* region = graph.opset(kDomain) < 13 ? &graph.make_constant(Tensor::allocate(DType::kF32, {0})) : nullptr;
  replace(node, add_before(node, "Resize", {node.operand(0), region, scales}, attributes));
}

void upgrade_scatter(Node& node) {
  replace(node, add_before(node, "ScatterElements", {node.operand(0), node.operand(1), node.operand(2)},
                           written_attributes(node)));
}

void upgrade_grid_sample(Node& node) {
  node.set_attribute("mode", Call(node).string_attribute("mode") == "bicubic" ? "cubic" : "linear");
}

void upgrade_roi_align(Node& node) { node.set_attribute("coordinate_transformation_mode", "output_half_pixel"); }

constexpr std::pair<std::string_view, void (*)(Node&)> kUpgrades[] = {
    {"GridSample", upgrade_grid_sample}, {"Hardmax", upgrade_softmax},    {"LogSoftmax", upgrade_softmax},
    {"Resize", upgrade_resize},          {"RoiAlign", upgrade_roi_align}, {"Scatter", upgrade_scatter},
    {"Softmax", upgrade_softmax},        {"Upsample", upgrade_resize},
};

/// Writes out the defaults that change, and drops the attributes that go and hold theirs.
void keep_defaults(Node& node, const Schema& from, const Schema& to) {
  for (const AttributeSchema& old : from.attributes()) {
    const std::optional<AttributeValue> usual = old.default_value();
    const AttributeValue* written = node.find_attribute(old.name);
    const AttributeSchema* later = to.find_attribute(old.name);
    if (!usual) continue;
    if (later == nullptr && written != nullptr && identical(*written, *usual)) node.remove_attribute(old.name);
    if (later != nullptr && written == nullptr &&
        !identical(later->default_value().value_or(OpaqueAttribute()), *usual))
      node.set_attribute(old.name, *usual);
  }
}

/// Whether a node may follow of which nothing is known, such as one that takes an attribute from its function.
bool is_unaffected(const Versions& versions, const Schema& from, const Schema& to) {
  const auto stays = [&to](const AttributeSchema& old) { return to.find_attribute(old.name) != nullptr; };
  return std::ranges::all_of(from.attributes(), stays) && !to.deprecated &&
         std::string_view(versions.history->name) != "Split";
}

void follow(const Change& change) {
  Node& node = *change.node;
  const Versions& versions = versions_of(node.op());
  const Schema& to = *schema_of(node);
  keep_defaults(node, *change.from, to);
  const bool may_be_old =
      change.view != Node::View::kCurrent && versions.has_old_meaning != nullptr && versions.has_old_meaning(node);
  node.version = to.since;
  const bool changes_meaning = may_be_old && (!versions.has_old_meaning(node) || node.op().name == "Resize");
  if (change.view == Node::View::kOpaque) {
    if (changes_meaning || !is_unaffected(versions, *change.from, to))
      fail("its attributes or operands are not understood");
  } else if (changes_meaning || to.deprecated) {
    const auto* upgrade =
        std::ranges::find_if(kUpgrades, [&node](const auto& row) { return row.first == node.op().name; });
    if (upgrade == std::end(kUpgrades)) fail("its meaning changes");
    node.version = change.from->since;
    upgrade->second(node);
  } else if (!may_be_old) {
    if (const std::optional<std::string> refusal = respell_for_version(node)) fail("{}", *refusal);
  }
}

void raise_graph(Graph& graph, int64_t opset) {
  const auto import = std::ranges::find(graph.opsets, kDomain, &Opset::domain);
  if (import == graph.opsets.end() || import->version == opset) return;
  if (import->version > opset) fail("the model has opset {}, and --opset can only raise it", import->version);
  if (import->version < kOldestOpset) fail("opset {} is too old to be raised", import->version);
  graph.sort();
  infer(graph);
  std::vector<Change> changes;
  graph.for_each_node([&](Node& node) {
    if (node.op().dialect != &dialect() || node.op().has(Op::kLiteral)) return;
    const Schema* from = schema_of(node);
    if (from != nullptr && from != versions_of(node.op()).history->at(opset))
      changes.push_back({&node, from, node.view});
  });
  for (Opset& each : graph.opsets) each.version = each.domain == kDomain ? opset : each.version;
  for (const Change& change : changes) {
    try {
      follow(change);
    } catch (const Error& error) {
      fail("{} cannot move to opset {}: {}", describe(*change.node), opset, error.what());
    }
  }
}

}  // namespace

void raise_opset(Model& model, int64_t opset) {
  if (opset < kOldestOpset || opset > newest_opset()) fail("--opset takes {} to {}", kOldestOpset, newest_opset());
  try {
    if (model.dialect != kDomain) fail("only an ONNX model has an opset to raise");
    for (Graph* graph : model.outermost_graphs()) raise_graph(*graph, opset);
  } catch (const Error& error) {
    fail("{}: {}", printable(model.path), error.what());
  }
}

}  // namespace regraft::onnx
