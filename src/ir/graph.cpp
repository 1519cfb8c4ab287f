#include "ir/graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ir/dialect.h"
#include "ir/model.h"
#include "support/text.h"

namespace regraft {
namespace {

/// A u64 may not fit a `Dim`.
bool holds_integers(const Tensor& tensor) {
  return tensor && (tensor.dtype() == DType::kBool || (is_integer(tensor.dtype()) && tensor.dtype() != DType::kU64));
}

}  // namespace

std::optional<std::vector<Dim>> Facts::contents() const {
  if (!holds_integers(constant) || constant.size() > kMostElements) return elements;
  std::vector<Dim> result(static_cast<size_t>(constant.size()), 0);
  for (size_t i = 0; i < result.size(); ++i) result[i] = constant.integer(static_cast<int64_t>(i));
  return result;
}

std::optional<std::vector<int64_t>> Facts::integers() const {
  if (holds_integers(constant)) return constant.integers();
  return elements ? static_extents(*elements) : std::nullopt;
}

void Value::replace_uses_with(Value& other) {
  while (&other != this && !uses_.empty()) uses_.back().node->set_operand(uses_.back().operand, &other);
}

size_t Node::operand_count() const {
  size_t count = operands_.size();
  while (count > 0 && operands_[count - 1] == nullptr) --count;
  return count;
}

void Node::link(uint32_t operand) {
  Value* value = operands_[operand];
  if (value == nullptr || !attached_) return;
  if (value->erased_ && value->producer_ == nullptr && value->constant) value->graph_->list_constant(*value);
  use_positions_[operand] = static_cast<uint32_t>(value->uses_.size());
  value->uses_.push_back({this, operand});
  if (this == value->graph_->sink_) ++value->output_count_;
}

void Node::unlink(uint32_t operand) {
  Value* value = operands_[operand];
  if (value == nullptr || !attached_) return;
  const Use moved = value->uses_.back();
  value->uses_[use_positions_[operand]] = moved;
  moved.node->use_positions_[moved.operand] = use_positions_[operand];
  value->uses_.pop_back();
  if (this == value->graph_->sink_) --value->output_count_;
}

void Node::set_operand(size_t index, Value* value) {
  if (index >= operands_.size()) {
    operands_.resize(index + 1);
    use_positions_.resize(index + 1);
  }
  unlink(static_cast<uint32_t>(index));
  operands_[index] = value;
  link(static_cast<uint32_t>(index));
}

void Node::set_operands(std::span<Value* const> values) {
  std::vector<Value*> copy(values.begin(), values.end());
  for (uint32_t i = 0; i < operands_.size(); ++i) unlink(i);
  operands_ = std::move(copy);
  use_positions_.resize(operands_.size());
  for (uint32_t i = 0; i < operands_.size(); ++i) link(i);
}

Value& Node::add_result() {
  Value& value = graph_->model().new_value(*graph_);
  value.producer_ = this;
  value.result_index_ = static_cast<uint32_t>(results_.size());
  results_.push_back(&value);
  return value;
}

void Node::add_control_input(Node& node) {
  control_inputs_.push_back(&node);
  ++node.control_users_;
}

void Node::clear_control_inputs() {
  for (Node* input : std::exchange(control_inputs_, {})) --input->control_users_;
}

const AttributeValue* Node::find_attribute(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  return found == attributes.end() ? nullptr : &found->value;
}

std::optional<AttributeValue> Node::attribute(std::string_view attribute) const {
  if (const AttributeValue* written = find_attribute(attribute)) return *written;
  return op_->dialect != nullptr ? op_->dialect->default_attribute(*this, attribute) : std::nullopt;
}

void Node::set_attribute(std::string_view attribute, AttributeValue value) {
  Attribute replacement{std::string(attribute), std::move(value)};
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  (found == attributes.end() ? attributes.emplace_back() : *found) = std::move(replacement);
}

void Node::remove_attribute(std::string_view attribute) {
  const auto found = std::ranges::find(attributes, attribute, &Attribute::name);
  if (found != attributes.end()) attributes.erase(found);
}

std::vector<Graph*> Node::bodies() const {
  std::vector<Graph*> graphs;
  for (const Attribute& entry : attributes) {
    if (Graph* const* body = std::get_if<Graph*>(&entry.value)) graphs.push_back(*body);
  }
  return graphs;
}

Graph::Graph(Model& model, Node* owner) : model_(&model), owner_(owner) {
  static const Op kSink{.domain = "regraft", .name = "return", .effect = Effect::kStateful};
  first_ = sink_ = &model.new_node(*this, kSink);
  sink_->attached_ = true;
}

Graph& Graph::outermost() { return owner_ == nullptr ? *this : owner_->graph().outermost(); }

std::optional<int64_t> Graph::opset(std::string_view domain) const {
  if (owner_ != nullptr) return owner_->graph().opset(domain);
  const auto found = std::ranges::find(opsets, domain, &Opset::domain);
  return found == opsets.end() ? std::nullopt : std::optional(found->version);
}

Value& Graph::add_input(std::string_view input_name, Type type) {
  Value& value = model_->new_value(*this);
  value.name = input_name;
  value.type = std::move(type);
  value.is_input_ = true;
  inputs_.push_back(&value);
  return value;
}

void Graph::remove_input(Value& input) {
  std::erase(inputs_, &input);
  input.is_input_ = false;
  input.erased_ = true;
}

void Graph::freeze_input(Value& input) {
  remove_input(input);
  std::shared_ptr<const Quantization> quantization = input.type.quantization;
  static_cast<Facts&>(input) = Facts::of(std::exchange(input.default_value, {}));
  input.type.quantization = std::move(quantization);
  list_constant(input);
}

std::vector<Value*> Graph::constants() const {
  std::vector<Value*> live = constants_;
  std::erase_if(live, [](const Value* value) { return value->erased_; });
  return live;
}

Value& Graph::make_constant(Tensor tensor, std::shared_ptr<const Quantization> quantization) {
  Value& value = model_->new_value(*this);
  static_cast<Facts&>(value) = Facts::of(std::move(tensor));
  value.type.quantization = std::move(quantization);
  value.erased_ = true;
  return value;
}

Value& Graph::add_constant(Tensor tensor) {
  Value& value = make_constant(std::move(tensor));
  list_constant(value);
  return value;
}

void Graph::list_constant(Value& constant) {
  constant.erased_ = false;
  constants_.push_back(&constant);
}

void Graph::erase_constant(Value& constant) {
  constant.erased_ = true;
  constant.constant = {};
}

Node& Graph::make_node(const Op& op, std::span<Value* const> operands, size_t result_count) {
  Node& node = model_->new_node(*this, op);
  node.set_operands(operands);
  for (size_t i = 0; i < result_count; ++i) node.add_result();
  return node;
}

void Graph::link_before(Node& position, Node& node) {
  node.previous_ = position.previous_;
  node.next_ = &position;
  node.rank_ = position.rank_;
  (position.previous_ == nullptr ? first_ : position.previous_->next_) = &node;
  position.previous_ = &node;
}

void Graph::unlink(Node& node) {
  (node.previous_ == nullptr ? first_ : node.previous_->next_) = node.next_;
  node.next_->previous_ = node.previous_;
}

void Graph::insert_before(Node& position, Node& node) {
  link_before(position, node);
  node.attached_ = true;
  for (uint32_t i = 0; i < node.operands_.size(); ++i) node.link(i);
}

void Graph::erase(Node& node) {
  for (Graph* body : node.bodies()) {
    body->sink_->set_operands({});
    while (body->sink_->previous_ != nullptr) body->erase(*body->sink_->previous_);
  }
  for (uint32_t i = 0; i < node.operands_.size(); ++i) node.unlink(i);
  for (Node* input : node.control_inputs_) --input->control_users_;
  for (Value* result : node.results_) {
    if (result != nullptr) result->erased_ = true;
  }
  node.attached_ = false;
  unlink(node);
}

void Graph::splice_before(Node& position, Graph& body) {
  body.sink_->set_operands({});
  for (Value* constant : std::exchange(body.constants_, {})) {
    constant->graph_ = this;
    constants_.push_back(constant);
  }
  while (body.first_ != body.sink_) {
    Node& node = *body.first_;
    body.unlink(node);
    link_before(position, node);
    node.graph_ = this;
    for (Value* result : node.results_) {
      if (result != nullptr) result->graph_ = this;
    }
  }
}

void Graph::for_each_node(FunctionRef<void(Node&)> visit) const {
  for (Node* node = first_; node != sink_;) {
    Node& current = *node;
    node = node->next_;
    visit(current);
    for (const Graph* body : current.bodies()) body->for_each_node(visit);
  }
}

bool is_stored_constant(const Value& value) {
  const Node* producer = value.producer();
  return value.constant && !value.is_input() &&
         (producer == nullptr || (producer->op().has(Op::kLiteral) && !producer->has_control_edges()));
}

std::string operator_name(const Node& node) { return node.op().qualified_name(node.graph().model().dialect); }

std::string_view label(const Node& node) {
  return node.name.empty() && node.result() != nullptr ? node.result()->name : node.name;
}

std::string describe(const Node& node) { return printable(fmt::format("{} '{}'", operator_name(node), label(node))); }

}  // namespace regraft
