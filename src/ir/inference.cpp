#include "ir/inference.h"

#include <algorithm>
#include <limits>

#include "ir/calls.h"
#include "ir/declared_shapes.h"
#include "ir/dialect.h"
#include "support/error.h"

namespace regraft {
namespace {

constexpr std::string_view kTrustedMark = "regraft.declared_shapes";

template <typename T>
T attribute_of(const Node& node, std::string_view name) {
  std::optional<AttributeValue> value = node.attribute(name);
  if (!value) fail("the attribute '{}' is missing", name);
  if (!std::holds_alternative<T>(*value)) fail("the attribute '{}' is of the wrong kind", name);
  return std::get<T>(std::move(*value));
}

bool fits(Dim element, DType dtype) {
  const int bits = bit_width(dtype);
  if (dtype == DType::kI64) return true;
  if (dtype == DType::kBool) return element.lowest() >= 0 && element.highest() <= 1;
  if (dtype == DType::kU64) return element.lowest() >= 0;
  const int64_t lowest = is_signed_integer(dtype) ? -(int64_t{1} << (bits - 1)) : 0;
  return element.lowest() >= lowest && element.highest() < lowest + (int64_t{1} << bits);
}

/// Bodies whose owner says nothing about their inputs still hold nodes that rules can improve.
void infer_bodies_alone(const Node& node) {
  for (Graph* body : node.bodies()) {
    for (Value* input : body->inputs()) static_cast<Facts&>(*input) = {};
    infer(*body);
  }
}

std::vector<Facts> inferred_results(Node& node, std::optional<std::string>& problem) {
  if (node.op().dialect != nullptr) node.op().dialect->present(node);
  if (!stops_inference(node)) {
    std::vector<const Facts*> operands(node.operands().begin(), node.operands().end());
    Inference inference(node, operands);
    try {
      (node.callee != nullptr ? infer_call : node.op().infer)(inference);
      return std::move(inference.results());
    } catch (const Error& error) {
      problem = error.what();
      node.view = Node::View::kOpaque;
    }
  }
  infer_bodies_alone(node);
  std::vector<Facts> results(node.results().size());
  if (std::ranges::count(node.marks, kTrustedMark) == 0) return results;
  for (const Value* result : node.results()) {
    if (result != nullptr && result->declared) results[result->result_index()].type = *result->declared;
  }
  return results;
}

/// Quantization is chosen and not derived: by the declaration, or else by the rule that made the value.
/// Only a value that has neither keeps what its operator passes on.
void keep_quantization(Type& found, const Value& value) {
  const bool is_declared = value.declared && value.declared->is_tensor();
  if (!is_declared && !value.type.quantization) return;
  const Type& chosen = is_declared ? *value.declared : value.type;
  if (chosen.quantization) refine(found, Type::tensor(chosen.dtype));
  found.quantization = chosen.quantization;
}

/// A runtime refuses a model that declares a wrong dtype, so that much of a declaration is true.
void complete(Value& value) {
  if (value.type.dtype == DType::kUnknown && value.declared && value.declared->is_tensor()) {
    Type encoding = *value.declared;
    encoding.shape.reset();
    refine(value.type, encoding);
  }
  if (!value.type.shape) return;
  for (Dim& dim : *value.type.shape) {
    if (dim.is_unknown()) dim = Dim::fresh();
  }
}

bool refine_elements(std::optional<std::vector<Dim>>& known, std::optional<std::vector<Dim>> found) {
  Type before = Type::tensor(DType::kI64, std::move(known));
  const bool changed = refine(before, Type::tensor(DType::kI64, std::move(found)));
  known = std::move(before.shape);
  return changed;
}

}  // namespace

int64_t Call::int_attribute(std::string_view name) const { return attribute_of<int64_t>(node_, name); }
double Call::float_attribute(std::string_view name) const { return attribute_of<double>(node_, name); }
std::string Call::string_attribute(std::string_view name) const { return attribute_of<std::string>(node_, name); }
std::vector<int64_t> Call::ints_attribute(std::string_view name) const {
  return attribute_of<std::vector<int64_t>>(node_, name);
}
std::vector<double> Call::floats_attribute(std::string_view name) const {
  return attribute_of<std::vector<double>>(node_, name);
}
std::vector<std::string> Call::strings_attribute(std::string_view name) const {
  return attribute_of<std::vector<std::string>>(node_, name);
}
Tensor Call::tensor_attribute(std::string_view name) const { return attribute_of<Tensor>(node_, name); }
Graph& Call::graph_attribute(std::string_view name) const { return *attribute_of<Graph*>(node_, name); }

const Facts& Inference::operand(size_t index) const {
  if (index >= operands_.size() || operands_[index] == nullptr) fail("operand {} is missing", index);
  return *operands_[index];
}

void Inference::set_type(size_t result, Type type) {
  if (result < results_.size()) results_[result].type = std::move(type);
}

void Inference::set_constant(size_t result, Tensor tensor) {
  if (result < results_.size()) results_[result] = Facts::of(std::move(tensor));
}

void Inference::set_elements(size_t result, std::vector<Dim> elements) {
  if (result >= results_.size() || std::ssize(elements) > Facts::kMostElements) return;
  const Type& type = results_[result].type;
  if (!(is_integer(type.dtype) || type.dtype == DType::kBool) || !type.shape) return;
  if (!static_extents(*type.shape) || !element_count(*type.shape).is(std::ssize(elements))) return;
  std::ranges::replace_if(
      elements, [&type](Dim element) { return !fits(element, type.dtype); }, Dim());
  results_[result].elements = std::move(elements);
}

std::optional<std::string> infer(Node& node) {
  std::optional<std::string> problem;
  std::vector<Facts> found = inferred_results(node, problem);
  for (Value* result : node.results()) {
    if (result == nullptr) continue;
    Facts& facts = found[result->result_index()];
    keep_quantization(facts.type, *result);
    static_cast<Facts&>(*result) = std::move(facts);
    complete(*result);
  }
  return problem;
}

bool infer_further(Node& node) {
  std::optional<std::string> problem;
  std::vector<Facts> found = inferred_results(node, problem);
  bool changed = false;
  for (Value* result : node.results()) {
    if (result == nullptr) continue;
    Facts& facts = found[result->result_index()];
    keep_quantization(facts.type, *result);
    changed |= refine(result->type, facts.type);
    changed |= refine_elements(result->elements, std::move(facts.elements));
    if (!result->constant && facts.constant) {
      result->constant = std::move(facts.constant);
      changed = true;
    }
    complete(*result);
  }
  return changed;
}

void infer_inputs(Graph& graph) {
  for (Value* input : graph.inputs()) complete(*input);
}

void infer(Graph& graph) {
  infer_inputs(graph);
  for (Node& node : graph) infer(node);
}

void trust_declared_shapes(Node& node) {
  if (std::ranges::count(node.marks, kTrustedMark) == 0) node.marks.push_back(kTrustedMark);
}

bool stops_inference(const Node& node) {
  return node.callee == nullptr && (node.view == Node::View::kOpaque || node.op().infer == nullptr);
}

}  // namespace regraft
