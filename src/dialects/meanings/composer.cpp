#include "dialects/meanings/composer.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "dialects/onnx/onnx.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "support/error.h"

namespace regraft::meanings {
namespace {

/// Beyond any memory, and small enough to calculate with.
constexpr int64_t kMostComputed = int64_t{1} << 40;

/// A detached ONNX node that serves one step after another. Its operands only say which are present.
Node& scratch_node(std::string_view name, std::span<const Given> operands, size_t result_count) {
  thread_local Model model("onnx");
  thread_local Value& present = model.graph().add_input("", {});
  thread_local std::map<std::pair<const Op*, size_t>, Node*> nodes;
  const Op* op = onnx::dialect().find_op(name);
  Node*& node = nodes[{op, result_count}];
  if (node == nullptr) {
    node = &model.graph().make_node(*op, {}, result_count);
    node->view = Node::View::kCurrent;
    node->version = std::numeric_limits<int32_t>::max();
  }
  std::vector<Value*> values(operands.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = operands[i].facts != nullptr ? &present : nullptr;
  node->set_operands(values);
  return *node;
}

template <typename T>
T attribute_or(const Node& node, std::string_view name, T absent) {
  std::optional<AttributeValue> value = node.attribute(name);
  if (!value) return absent;
  if (!std::holds_alternative<T>(*value)) fail("the attribute '{}' is of the wrong kind", name);
  return std::get<T>(*std::move(value));
}

/// TensorFlow writes a type, and TFLite its name in capitals.
DType dtype_in(const AttributeValue* value) {
  if (const auto* type = std::get_if<Type>(value)) return type->dtype;
  const auto* written = std::get_if<std::string>(value);
  std::string name = written != nullptr ? *written : "";
  for (char& letter : name) letter = letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  return parse_dtype(name).value_or(DType::kUnknown);
}

}  // namespace

std::optional<int64_t> Composer::number(size_t index) const {
  const Dim value = onnx::math::single_integer(*this, index);
  return value.is_static() ? std::optional(value.value()) : std::nullopt;
}

int64_t Composer::int_or(std::string_view name, int64_t absent) const { return attribute_or(node(), name, absent); }

double Composer::float_or(std::string_view name, double absent) const {
  if (const auto* whole = std::get_if<int64_t>(node().find_attribute(name))) return static_cast<double>(*whole);
  return attribute_or(node(), name, absent);
}

std::string Composer::string_or(std::string_view name, std::string_view absent) const {
  return attribute_or(node(), name, std::string(absent));
}

Extents Composer::ints_or(std::string_view name, const Extents& absent) const {
  return attribute_or(node(), name, absent);
}

DType Composer::chosen_dtype(std::initializer_list<std::string_view> attributes, DType absent, size_t result) const {
  const Value* value = node().result(result);
  const DType declared = value != nullptr && value->declared ? value->declared->dtype : DType::kUnknown;
  for (const std::string_view name : attributes) {
    const DType dtype = dtype_in(node().find_attribute(name));
    if (dtype == DType::kUnknown) continue;
    if (declared != DType::kUnknown && declared != dtype)
      fail("its result is declared {}, but '{}' is {}", to_string(declared), name, to_string(dtype));
    return dtype;
  }
  if (declared != DType::kUnknown) return declared;
  return value != nullptr && value->type.dtype != DType::kUnknown ? value->type.dtype : absent;
}

Facts Composer::apply(std::string_view op, std::initializer_list<Given> operands,
                      std::vector<Attribute> attributes) const {
  return std::move(apply_many(op, operands, std::move(attributes), 1)[0]);
}

std::vector<Facts> Composer::apply_many(std::string_view op, std::span<const Given> operands,
                                        std::vector<Attribute> attributes, size_t result_count) const {
  Node& step = scratch_node(op, operands, result_count);
  step.attributes = std::move(attributes);
  if (!evaluates()) {
    std::vector<const Facts*> facts(operands.size());
    std::ranges::transform(operands, facts.begin(), &Given::facts);
    Inference inference(step, facts);
    step.op().infer(inference);
    return std::move(inference.results());
  }
  std::vector<Datum> data(operands.size());
  for (size_t i = 0; i < data.size(); ++i) {
    if (operands[i].facts != nullptr) data[i].tensor = operands[i].facts->constant;
  }
  std::vector<Facts> results;
  for (Datum& result : evaluate(step, std::move(data))) results.push_back(Facts::of(std::move(result.tensor)));
  return results;
}

Facts Composer::make(DType dtype, std::optional<Shape> shape, FunctionRef<Tensor(const Extents&)> compute) const {
  if (shape && std::ranges::any_of(*shape, [](Dim size) { return size.highest() < 0; })) {
    fail("its result would have a negative size");
  }
  if (!evaluates()) return described(dtype, std::move(shape));
  const std::optional<Extents> extents = shape ? static_extents(*shape) : std::nullopt;
  if (!extents || element_count(*shape).is_unknown()) fail("the shape of its result is not defined");
  if (std::ranges::count(*extents, 0) > 0) return Facts::of(Tensor::allocate(dtype, *extents));
  if (element_count(*shape).value() > kMostComputed) fail("its result has too many elements");
  return Facts::of(onnx::math::convert(compute(*extents), dtype).reshaped(*extents));
}

Facts Composer::map(const Facts& x, FunctionRef<double(double)> function) const {
  return make(x.type.dtype, x.type.shape, [&](const Extents&) { return onnx::math::map_reals(x.constant, function); });
}

Facts Composer::cast(const Facts& x, DType dtype) const {
  if (dtype == DType::kUnknown) return described(dtype, x.type.shape);
  return apply("Cast", {x}, {{"to", static_cast<int64_t>(dtype)}});
}

Facts Composer::reshape(const Facts& x, const Dims& shape) const {
  return apply("Reshape", {x, list_of(shape)}, {{"allowzero", int64_t{1}}});
}

Facts Composer::transpose(const Facts& x, const Extents& order) const {
  return apply("Transpose", {x}, {{"perm", order}});
}

std::vector<Given> Composer::operands(size_t first, size_t last) const {
  if (first >= last) fail("it has too few operands");
  std::vector<Given> given;
  for (size_t i = first; i < std::min(last, operand_count()); ++i) given.emplace_back(operand(i));
  if (given.empty()) fail("it has too few operands");
  return given;
}

void Composer::set(Facts facts, size_t result) {
  if (evaluates()) {
    if (result < results().size()) results()[result] = std::move(facts);
    return;
  }
  std::optional<Dims> elements = facts.contents();
  set_tensor(result, facts.type.dtype, std::move(facts.type.shape));
  if (elements) set_elements(result, *std::move(elements));
}

void Composer::set_all(DType dtype) {
  for (size_t i = 0; i < result_count(); ++i) set_tensor(i, dtype, std::nullopt);
}

void Composer::refuse(DType dtype, std::string_view what) {
  if (evaluates()) fail("{} is not implemented", what);
  set_all(dtype);
}

Facts integers_of(const Dims& elements, const Extents& extents, DType dtype) {
  const std::optional<Extents> numbers = static_extents(elements);
  if (numbers) {
    const Tensor wide = Tensor::of(extents, *numbers);
    Tensor narrow = onnx::math::convert(wide, dtype);
    if (dtype != DType::kI64 && narrow.integers() != *numbers) fail("a size does not fit {}", to_string(dtype));
    return Facts::of(std::move(narrow));
  }
  Facts facts = described(dtype, shape_of(extents));
  if (std::ssize(elements) <= Facts::kMostElements) facts.elements = elements;
  return facts;
}

Facts scalar_of(DType dtype, double value) {
  const bool is_real = is_float(dtype) || is_integer(dtype) || dtype == DType::kBool;
  return is_real ? Facts::of(Tensor::scalar(dtype, value)) : described(dtype, Shape());
}

Extents counting(int64_t first, int64_t last) {
  Extents numbers(std::max<int64_t>(last - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

void infer_by(Steps steps, Inference& call) {
  std::vector<const Facts*> operands(call.operand_count());
  for (size_t i = 0; i < operands.size(); ++i) operands[i] = call.has_operand(i) ? &call.operand(i) : nullptr;
  Composer composer(call.node(), operands, false);
  steps(composer);
  call.results() = std::move(composer.results());
}

void evaluate_by(Steps steps, Evaluation& call) {
  std::vector<Facts> facts(call.operand_count());
  std::vector<const Facts*> operands(facts.size());
  for (size_t i = 0; i < facts.size(); ++i) {
    if (call.has_operand(i)) operands[i] = &(facts[i] = Facts::of(call.tensor(i)));
  }
  Composer composer(call.node(), operands, true);
  steps(composer);
  for (size_t i = 0; i < call.result_count(); ++i) {
    Tensor& result = composer.results()[i].constant;
    if (!result && call.has_result(i)) fail("the evaluation of result {} is not implemented", i);
    call.set(i, std::move(result));
  }
}

}  // namespace regraft::meanings
