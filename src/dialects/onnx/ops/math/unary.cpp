#include <cmath>
#include <numbers>

#include "dialects/onnx/ops/math/activations.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/elements.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx::math {
namespace {

using RealFunction = double (*)(double);

/// Computes in doubles and rounds the result, which for a root or a reciprocal is exactly what float32 gives.
void apply(Evaluation& call, FunctionRef<double(double)> function) {
  const Tensor& x = call.tensor(0);
  if (x.dtype() != DType::kF32) return set_converted(call, 0, map_reals(x, function));
  float* next = call.allocate().mutable_values<float>().data();
  for (const float value : x.values<float>()) *next++ = static_cast<float>(function(value));
}

template <RealFunction kFunction>
void evaluate_real(Evaluation& call) {
  apply(call, kFunction);
}

template <double (*kFunction)(double, double)>
void evaluate_with_alpha(Evaluation& call) {
  apply(call, [alpha = call.float_attribute("alpha")](double x) { return kFunction(x, alpha); });
}

/// For a function that must be exact on 64-bit integers too.
template <typename Function>
void evaluate_exactly(Evaluation& call) {
  const Tensor& x = call.tensor(0);
  if (is_float(x.dtype())) return apply(call, Function());
  set_converted(call, 0, combine(x, x, [](auto value, auto /*same*/) { return Function()(value); }));
}

struct Negate {
  double operator()(double x) const { return -x; }
  int64_t operator()(int64_t x) const { return static_cast<int64_t>(-static_cast<uint64_t>(x)); }
  uint64_t operator()(uint64_t x) const { return -x; }
};

struct Absolute {
  double operator()(double x) const { return std::fabs(x); }
  int64_t operator()(int64_t x) const { return x < 0 ? Negate()(x) : x; }
  uint64_t operator()(uint64_t x) const { return x; }
};

struct Rectify {
  template <typename T>
  T operator()(T x) const {
    return std::max(x, T{0});
  }
};

double sign(double x) { return std::isnan(x) ? x : static_cast<int>(x > 0) - static_cast<int>(x < 0); }
double reciprocal(double x) { return 1 / x; }
double celu(double x, double alpha) { return relu(x) + std::min(0.0, alpha * std::expm1(x / alpha)); }
double swish(double x, double alpha) { return x * sigmoid(alpha * x); }
double hard_swish(double x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
double mish(double x) { return x * std::tanh(softplus(x)); }
double gelu(double x) { return 0.5 * x * (1 + std::erf(x / std::numbers::sqrt2)); }

double gelu_by_tanh(double x) {
  return 0.5 * x * (1 + std::tanh(std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x)));
}

RealFunction gelu_of(const Call& call) {
  const std::string approximation = call.string_attribute("approximate");
  if (approximation != "none" && approximation != "tanh") fail("'{}' is no approximation", printable(approximation));
  return approximation == "none" ? gelu : gelu_by_tanh;
}

void evaluate_gelu(Evaluation& call) { apply(call, gelu_of(call)); }

void evaluate_sign(Evaluation& call) {
  apply(call, [is_narrow = bit_width(call.tensor(0).dtype()) < 32](double x) {
    if (is_narrow && std::isnan(x)) fail("runtimes differ on the sign of a NaN");
    return sign(x);
  });
}

void evaluate_selu(Evaluation& call) {
  const double alpha = call.float_attribute("alpha");
  const double gamma = call.float_attribute("gamma");
  apply(call, [=](double x) { return gamma * elu(x, alpha); });
}

void evaluate_hard_sigmoid(Evaluation& call) {
  const double alpha = call.float_attribute("alpha");
  const double beta = call.float_attribute("beta");
  apply(call, [=](double x) { return hard_sigmoid(x, alpha, beta); });
}

void evaluate_shrink(Evaluation& call) {
  if (!is_float(call.tensor(0).dtype())) fail("shrinking integers is not implemented");
  const double bias = call.float_attribute("bias");
  const double threshold = call.float_attribute("lambd");
  apply(call, [=](double x) { return x < -threshold ? x + bias : (x > threshold ? x - bias : 0); });
}

void infer_gate(Inference& call) {
  const std::optional<Shape>& shape = call.shape(0);
  if (shape) require_shape(call, 1, *shape);
  call.set_tensor(0, common_dtype(call, Domain::kFloat), shape);
}

void apply_gate(Evaluation& call, FunctionRef<double(double)> activation) {
  const auto gated = [&](double gate, double value) { return activation(gate) * value; };
  set_converted(call, 0, combine_as<double>(call.tensor(0), call.tensor(1), gated));
}

void evaluate_geglu(Evaluation& call) { apply_gate(call, gelu_of(call)); }

void evaluate_swiglu(Evaluation& call) {
  apply_gate(call, [alpha = call.float_attribute("alpha")](double x) { return swish(x, alpha); });
}

void infer_test(Inference& call) {
  common_dtype(call, Domain::kFloat);
  call.set_tensor(0, DType::kBool, call.shape(0));
}

void evaluate_is_nan(Evaluation& call) {
  set_converted(call, 0, map_reals(call.tensor(0), [](double x) { return std::isnan(x); }));
}

void evaluate_is_inf(Evaluation& call) {
  const bool negative = call.int_attribute("detect_negative") != 0;
  const bool positive = call.int_attribute("detect_positive") != 0;
  const auto test = [=](double x) { return std::isinf(x) && (x < 0 ? negative : positive); };
  set_converted(call, 0, map_reals(call.tensor(0), test));
}

Dim negated(Dim x) { return x * -1; }
Dim absolute(Dim x) { return max(x, negated(x)); }
Dim rectified(Dim x) { return max(x, 0); }

template <Dim (*kFunction)(Dim)>
void infer_with_elements(Inference& call) {
  infer_like_operand<Domain::kNumber>(call);
  infer_elements(call, [](std::span<const Dim> x) { return kFunction(x[0]); });
}

}  // namespace

Table unary_operators() {
  constexpr auto kFloat = infer_like_operand<Domain::kFloat>;
  constexpr auto kNumber = infer_like_operand<Domain::kNumber>;
  Table table = {
      {"Abs", infer_with_elements<absolute>, evaluate_exactly<Absolute>},
      {"Acos", kFloat, evaluate_real<::acos>},
      {"Acosh", kFloat, evaluate_real<::acosh>},
      {"Asin", kFloat, evaluate_real<::asin>},
      {"Asinh", kFloat, evaluate_real<::asinh>},
      {"Atan", kFloat, evaluate_real<::atan>},
      {"Atanh", kFloat, evaluate_real<::atanh>},
      {"Ceil", kFloat, evaluate_real<::ceil>},
      {"Celu", kFloat, evaluate_with_alpha<celu>},
      {"Cos", kFloat, evaluate_real<::cos>},
      {"Cosh", kFloat, evaluate_real<::cosh>},
      {"Elu", kFloat, evaluate_with_alpha<elu>},
      {"Erf", kNumber, evaluate_real<::erf>},
      {"Exp", kFloat, evaluate_real<::exp>},
      {"Expm1", kFloat, evaluate_real<::expm1>},
      {"Floor", kFloat, evaluate_real<::floor>},
      {"GeGLU", infer_gate, evaluate_geglu},
      {"Gelu", kFloat, evaluate_gelu},
      {"HardSigmoid", kFloat, evaluate_hard_sigmoid},
      {"HardSwish", kFloat, evaluate_real<hard_swish>},
      {"IsInf", infer_test, evaluate_is_inf},
      {"IsNaN", infer_test, evaluate_is_nan},
      {"LeakyRelu", kFloat, evaluate_with_alpha<leaky_relu>},
      {"Log", kFloat, evaluate_real<::log>},
      {"Log1p", kFloat, evaluate_real<::log1p>},
      {"Mish", kFloat, evaluate_real<mish>},
      {"Neg", infer_with_elements<negated>, evaluate_exactly<Negate>, Op::kTotal},
      {"Reciprocal", kFloat, evaluate_real<reciprocal>, Op::kTotal},
      {"Relu", infer_with_elements<rectified>, evaluate_exactly<Rectify>},
      {"Round", kFloat, evaluate_real<::nearbyint>},
      {"Selu", kFloat, evaluate_selu},
      {"Shrink", kNumber, evaluate_shrink},
      {"Sigmoid", kFloat, evaluate_real<sigmoid>},
      {"Sign", kNumber, evaluate_sign},
      {"Sin", kFloat, evaluate_real<::sin>},
      {"Sinh", kFloat, evaluate_real<::sinh>},
      {"Softplus", kFloat, evaluate_real<softplus>},
      {"Softsign", kFloat, evaluate_real<softsign>},
      {"Sqrt", kFloat, evaluate_real<::sqrt>, Op::kTotal},
      {"SwiGLU", infer_gate, evaluate_swiglu},
      {"Swish", kFloat, evaluate_with_alpha<swish>},
      {"Tan", kFloat, evaluate_real<::tan>},
      {"Tanh", kFloat, evaluate_real<::tanh>},
      {"ThresholdedRelu", kFloat, evaluate_with_alpha<thresholded_relu>},
  };
  for (Semantics& entry : table) entry.traits |= Op::kElementwise;
  return table;
}

}  // namespace regraft::onnx::math
