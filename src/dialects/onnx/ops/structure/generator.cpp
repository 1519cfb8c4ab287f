// Operators that make a tensor from attributes, sizes or chance.

#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/families.h"
#include "dialects/onnx/ops/structure/movement.h"

namespace regraft::onnx {
namespace {

Tensor string_tensor(Extents extents, const std::vector<std::string>& strings) {
  Tensor tensor = Tensor::allocate(DType::kString, std::move(extents));
  std::ranges::copy(strings, tensor.mutable_strings().begin());
  return tensor;
}

/// Null for a sparse value, and for one that only the writer understands.
Tensor constant_of(const Call& call) {
  if (call.node().attributes.size() != 1) fail("it must have exactly one attribute");
  const AttributeValue& value = call.node().attributes[0].value;
  if (const auto* tensor = std::get_if<Tensor>(&value)) return *tensor;
  if (const auto* integer = std::get_if<int64_t>(&value)) return Tensor::of({}, std::vector{*integer});
  if (const auto* number = std::get_if<double>(&value)) return Tensor::scalar(DType::kF32, *number);
  if (const auto* text = std::get_if<std::string>(&value)) return string_tensor({}, {*text});
  if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) {
    return Tensor::of({std::ssize(*integers)}, *integers);
  }
  if (const auto* numbers = std::get_if<std::vector<double>>(&value)) {
    return Tensor::of({std::ssize(*numbers)}, std::vector<float>(numbers->begin(), numbers->end()));
  }
  const auto* texts = std::get_if<std::vector<std::string>>(&value);
  return texts != nullptr ? string_tensor({std::ssize(*texts)}, *texts) : Tensor();
}

void infer_constant(Inference& call) {
  if (Tensor tensor = constant_of(call)) call.set_constant(0, std::move(tensor));
}

void evaluate_constant(Evaluation& call) {
  Tensor tensor = constant_of(call);
  if (!tensor) fail("sparse constants are not supported");
  call.set(0, std::move(tensor));
}

Tensor fill_of(const Call& call) {
  return call.has_attribute("value") ? call.tensor_attribute("value").reshaped({}) : zero_of(DType::kF32);
}

void set_generated(Inference& call, DType dtype, std::optional<Shape> shape) {
  if (shape && std::ranges::any_of(*shape, [](Dim size) { return size.highest() < 0; })) fail("a size is negative");
  call.set_tensor(0, dtype, std::move(shape));
}

/// Whether a result with this many elements can carry them.
bool is_few(Dim count) { return count.is_static() && count.value() <= Facts::kMostElements; }

void infer_constant_of_shape(Inference& call) {
  const Tensor fill = fill_of(call);
  const std::optional<Shape> shape = list_operand(call, 0);
  set_generated(call, fill.dtype(), shape);
  if (const Dim count = shape ? element_count(*shape) : Dim(); is_few(count)) {
    if (const auto element = Facts::of(fill).contents()) call.set_elements(0, Dims(count.value(), element->front()));
  }
}

void evaluate_constant_of_shape(Evaluation& call) { call.set(0, Tensor::splat(fill_of(call), call.result_extents())); }

/// `value` as the type in which Range calculates for this dtype holds it.
double rounded_for(DType dtype, double value) { return dtype == DType::kF64 ? value : static_cast<float>(value); }

/// Unknown where the count depends on the precision of the calculation.
Dim float_range_count(const Inference& call) {
  for (size_t i = 0; i < 3; ++i) {
    if (!call.operand(i).constant || call.operand(i).constant.size() != 1) return {};
  }
  const double span = call.operand(1).constant.number(0) - call.operand(0).constant.number(0);
  const double delta = call.operand(2).constant.number(0);
  const double count = std::ceil(span / delta);
  const double rounded = rounded_for(call.dtype(0), span) / delta;
  const bool certain = count == std::ceil(rounded) && count == std::ceil(rounded_for(call.dtype(0), rounded));
  return certain && std::abs(count) < 0x1p53 ? Dim(std::max<int64_t>(static_cast<int64_t>(count), 0)) : Dim();
}

void infer_range(Inference& call) {
  if (is_float(call.dtype(0))) return set_shape(call, Shape{float_range_count(call)});
  const Dim start = scalar_operand(call, 0);
  const Dim delta = scalar_operand(call, 2);
  if (delta.is(0)) fail("its delta is 0");
  const Dim count = max(ceil_div(scalar_operand(call, 1) - start, delta), 0);
  set_shape(call, Shape{count});
  if (!is_few(count)) return;
  Dims elements(count.value());
  for (int64_t i = 0; i < count.value(); ++i) elements[i] = start + delta * i;
  call.set_elements(0, std::move(elements));
}

void evaluate_range(Evaluation& call) {
  Tensor& result = call.allocate();
  if (!is_float(result.dtype())) {
    const int64_t start = call.tensor(0).integer(0);
    const int64_t delta = call.tensor(2).integer(0);
    for (int64_t i = 0; i < result.size(); ++i) result.set_integer(i, start + i * delta);
    return;
  }
  if (call.has_attribute("stash_type") && dtype_attribute(call, "stash_type") != DType::kF32) {
    fail("only f32 is implemented as its stash_type");
  }
  // ONNX Runtime keeps a running sum, which drifts from the product that the specification gives.
  constexpr double kLargestDrift = 1e-6;
  const double start = call.tensor(0).number(0);
  const double delta = call.tensor(2).number(0);
  const double magnitude = std::max(std::abs(start), std::abs(call.tensor(1).number(0)));
  double sum = start;
  for (int64_t i = 0; i < result.size(); ++i, sum = rounded_for(result.dtype(), sum + delta)) {
    if (std::abs(sum - (start + static_cast<double>(i) * delta)) > kLargestDrift * magnitude) {
      fail("its elements depend on how a runtime rounds");
    }
    result.set_number(i, sum);
  }
}

DType dtype_or_first(const Inference& call) {
  return call.has_attribute("dtype") ? dtype_attribute(call, "dtype") : call.dtype(0);
}

void infer_eye_like(Inference& call) { call.set_tensor(0, dtype_or_first(call), shape_of_rank(call, 0, 2)); }

void evaluate_eye_like(Evaluation& call) {
  Tensor& result = call.allocate();
  std::ranges::fill(result.mutable_bytes(), std::byte{0});
  const int64_t rows = result.extents()[0];
  const int64_t columns = result.extents()[1];
  const int64_t diagonal = std::clamp(call.int_attribute("k"), -rows, columns);
  for (int64_t row = std::max<int64_t>(-diagonal, 0); row < rows && row + diagonal < columns; ++row) {
    result.set_number(row * columns + row + diagonal, 1);
  }
}

void infer_one_hot(Inference& call) {
  std::optional<Shape> shape = call.shape(0);
  const Tensor& given = call.operand(1).constant;
  const Dim depth = given ? Dim(only_integer(given)) : scalar_operand(call, 1);
  if (shape) shape->insert(shape->begin() + normalize_axis(call.int_attribute("axis"), shape->size() + 1), depth);
  set_generated(call, call.dtype(2), std::move(shape));
}

void evaluate_one_hot(Evaluation& call) {
  const Tensor& indices = call.tensor(0);
  if (call.tensor(2).size() != 2) fail("it needs exactly two values");
  Tensor& result = call.allocate();
  const size_t axis = normalize_axis(call.int_attribute("axis"), result.rank());
  const int64_t depth = result.extents()[axis];
  const int64_t inner = extent_product(result.extents(), axis + 1, result.rank());
  const Copier copier(call.tensor(2), result);
  copier.copy(0, 0, result.size(), 0);
  for (int64_t i = 0; i < indices.size(); ++i) {
    const int64_t index = indices.integer(i);
    if (static_cast<double>(index) != indices.number(i)) fail("runtimes disagree on indices that are not whole");
    if (index < 0 && call.version() < 11) fail("before opset 11, runtimes disagree on negative indices");
    if (index < -depth || index >= depth) continue;
    copier.copy(1, (i / inner * depth + normalize_index(index, depth)) * inner + i % inner);
  }
}

void infer_random(Inference& call) {
  set_generated(call, dtype_attribute(call, "dtype"), shape_of(call.ints_attribute("shape")));
}

void infer_random_like(Inference& call) { call.set_tensor(0, dtype_or_first(call), call.shape(0)); }

void infer_multinomial(Inference& call) {
  set_generated(call, dtype_attribute(call, "dtype"), Shape{size_along(call, 0, 0), call.int_attribute("sample_size")});
}

}  // namespace

std::vector<Semantics> generator_semantics() {
  return {
      {"Bernoulli", infer_random_like},
      {"Constant", infer_constant, evaluate_constant},
      {"ConstantOfShape", infer_constant_of_shape, evaluate_constant_of_shape},
      {"EyeLike", infer_eye_like, evaluate_eye_like},
      {"Multinomial", infer_multinomial},
      {"OneHot", infer_one_hot, evaluate_one_hot},
      {"RandomNormal", infer_random},
      {"RandomNormalLike", infer_random_like},
      {"RandomUniform", infer_random},
      {"RandomUniformLike", infer_random_like},
      {"Range", infer_range, evaluate_range},
  };
}

}  // namespace regraft::onnx
