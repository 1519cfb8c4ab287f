// Operators that compute each element from those at the same position.

#include <algorithm>
#include <cmath>

#include "dialects/meanings/meanings.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/elements.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::meanings {
namespace {

using namespace onnx::math;

constexpr uint16_t kSymmetric = Op::kCommutative;
constexpr uint16_t kTotal = Op::kTotal;

Meaning same(std::string_view tf, std::string_view tfl, std::string_view onnx, uint16_t traits = 0,
             OnCodes on_codes = OnCodes::kComputes) {
  return {.tf = tf, .tfl = tfl, .traits = traits, .on_codes = on_codes, .onnx = onnx};
}

Facts clamped(const Composer& call, const Facts& x, double lowest, double highest) {
  return call.map(x, [=](double value) { return std::clamp(value, lowest, highest); });
}

void map_floats(Composer& call, FunctionRef<double(double)> function) {
  common_dtype(call, Domain::kFloat);
  call.set(call.map(call.operand(0), function));
}

void combine_floats(Composer& call, FunctionRef<double(double, double)> function) {
  call.set(call.make(common_dtype(call, Domain::kFloat), broadcast_shape(call),
                     [&](const Extents&) { return combine_as<double>(call.tensor(0), call.tensor(1), function); }));
}

Facts binary(const Composer& call, std::string_view op, std::vector<Attribute> attributes = {}) {
  return call.apply(op, {call.operand(0), call.operand(1)}, std::move(attributes));
}

void square_of(Composer& call, const Facts& x) { call.set(call.apply("Mul", {x, x})); }

void round_to_even(Composer& call) {
  if (!is_integer(call.dtype(0))) return call.set(call.apply("Round", {call.operand(0)}));
  if (call.evaluates()) fail("TensorFlow's kernel gives zeros for integers, against its documentation");
  call.set(described(call.dtype(0), call.shape(0)));
}

void floor_division(Composer& call) {
  Facts quotient = binary(call, "Div");
  if (!is_integer(quotient.type.dtype)) return call.set(call.apply("Floor", {quotient}));
  if (!call.evaluates()) {
    call.set_tensor(0, quotient.type.dtype, quotient.type.shape);
    return infer_elements_pairwise(call, floor_div);
  }
  // The two kinds of remainder differ exactly where truncation rounded up.
  const Facts exact = call.apply("Equal", {binary(call, "Mod"), binary(call, "Mod", {{"fmod", int64_t{1}}})});
  call.set(call.apply("Sub", {quotient, call.cast(call.apply("Not", {exact}), quotient.type.dtype)}));
}

void truncating_division(Composer& call) {
  const Facts quotient = binary(call, "Div");
  call.set(is_float(quotient.type.dtype) ? call.map(quotient, [](double x) { return std::trunc(x); }) : quotient);
}

void power(Composer& call) {
  if (call.evaluates() && is_integer(call.dtype(1)) &&
      std::ranges::any_of(call.tensor(1).integers(), [](int64_t exponent) { return exponent < 0; })) {
    fail("a negative power of an integer is undefined");
  }
  call.set(binary(call, "Pow"));
}

/// Whether the shapes broadcast, whatever their symbols stand for.
Answer broadcasts(const std::optional<Shape>& a, const std::optional<Shape>& b) {
  if (a == Shape() || b == Shape()) return Answer::kYes;
  if (!a || !b) return Answer::kUnknown;
  Answer all = Answer::kYes;
  for (auto x = a->rbegin(), y = b->rbegin(); x != a->rend() && y != b->rend(); ++x, ++y) {
    all = both(all, !both(!equal(*x, *y), both(!equal(*x, 1), !equal(*y, 1))));
  }
  return all;
}

/// TensorFlow can be asked to answer for operands that do not broadcast: with one scalar.
void compare_for_equality(Composer& call, bool negates) {
  if (call.int_or("incompatible_shape_error", 1) == 0) {
    const Answer fits = broadcasts(call.shape(0), call.shape(1));
    if (fits == Answer::kUnknown) return call.set_all(DType::kBool);
    if (fits == Answer::kNo) return call.set(scalar_of(DType::kBool, negates ? 1 : 0));
  }
  Facts equals = binary(call, "Equal");
  call.set(negates ? call.apply("Not", {equals}) : std::move(equals));
}

/// A vector of conditions picks whole rows.
void select_rows(Composer& call) {
  const std::optional<Shape>& shape = call.shape(1) ? call.shape(1) : call.shape(2);
  const std::optional<int64_t> rank = call.type(0).rank();
  if (!shape || !rank) return call.set(described(common_dtype(call, {1, 2}, Domain::kAny)));
  Facts condition = call.operand(0);
  if (*rank == 1 && shape->size() > 1) {
    condition = call.apply("Unsqueeze", {condition, list_of(shape_of(counting(1, std::ssize(*shape))))});
  }
  call.set(call.apply("Where", {condition, call.operand(1), call.operand(2)}));
}

void cast(Composer& call) {
  const DType dtype = call.chosen_dtype({"DstT", "out_data_type"}, DType::kUnknown);
  if (call.evaluates() && call.flag("Truncate") && is_float(dtype) && bit_width(dtype) < bit_width(call.dtype(0))) {
    fail("narrowing a float by truncation is not implemented");
  }
  call.set(call.cast(call.operand(0), dtype));
}

void bucketize(Composer& call) {
  call.set(call.make(DType::kI32, call.shape(0), [&](const Extents&) {
    const std::vector<double> bounds = call.floats_attribute("boundaries");
    if (!std::ranges::is_sorted(bounds)) fail("its boundaries are not sorted");
    return map_reals(call.tensor(0), [&](double x) { return std::ranges::upper_bound(bounds, x) - bounds.begin(); });
  }));
}

/// Rounds to a grid from about `lowest` to `highest`, moved so that 0 lies on it.
float fake_quantized(float x, float lowest, float highest, float first_code, float last_code) {
  if (lowest == 0 && highest == 0) return 0;
  if (!(lowest < highest)) fail("its range is empty");
  const float scale = (highest - lowest) / (last_code - first_code);
  const float zero = std::round(std::clamp(first_code - lowest / scale, first_code, last_code));
  const float start = (first_code - zero) * scale;
  const float inverse = (last_code - first_code) / (highest - lowest);
  return std::floor((std::clamp(x, start, (last_code - zero) * scale) - start) * inverse + 0.5F) * scale + start;
}

/// The range is in the attributes, or in operands that hold one value or one for each channel.
void fake_quantize(Composer& call) {
  for (size_t i = 1; i < call.operand_count(); ++i) {
    const Dim count = call.shape(i) ? element_count(*call.shape(i)) : Dim();
    const bool has_channels = call.shape(0) && !call.shape(0)->empty();
    if (has_channels && both(!equal(count, 1), !equal(count, call.shape(0)->back())) == Answer::kYes) {
      fail("its ranges do not fit its channels");
    }
  }
  call.set(call.make(common_dtype(call, Domain::kFloat), call.shape(0), [&](const Extents& extents) {
    const auto bound = [&](size_t index, std::string_view name, double absent) {
      return Reals(call.has_operand(1) ? call.tensor(index) : Tensor::scalar(DType::kF32, call.float_or(name, absent)));
    };
    const Reals lowest = bound(1, "min", -6);
    const Reals highest = bound(2, "max", 6);
    const int64_t count = lowest.size();
    if (count != highest.size() || (count != 1 && (extents.empty() || count != extents.back()))) {
      fail("its ranges do not fit its channels");
    }
    const int64_t bits = call.int_or("num_bits", 8);
    if (bits < 2 || bits > 16) fail("num_bits must be from 2 to 16");
    const float first_code = call.flag("narrow_range") ? 1 : 0;
    const Reals x(call.tensor(0));
    RealBuffer y(extents);
    for (int64_t i = 0; i < y.size(); ++i) {
      y[i] = fake_quantized(x[i], lowest[i % count], highest[i % count], first_code, (1 << bits) - 1);
    }
    return y.tensor();
  }));
}

void gelu(Composer& call) {
  const std::string approximation = call.flag("approximate") ? "tanh" : "none";
  call.set(call.apply("Gelu", {call.operand(0)}, {{"approximate", approximation}}));
}

void leaky_relu(Composer& call) {
  call.set(call.apply("LeakyRelu", {call.operand(0)}, {{"alpha", call.float_or("alpha", 0.2F)}}));
}

void prelu(Composer& call) {
  combine_floats(call, [](double x, double slope) { return x < 0 ? x * slope : x; });
}

void clip(Composer& call) {
  call.set(call.apply("Max", {call.apply("Min", {call.operand(0), call.operand(2)}), call.operand(1)}));
}

void test_finite(Composer& call) {
  call.set(call.make(DType::kBool, call.shape(0), [&](const Extents&) {
    return map_reals(call.tensor(0), [](double x) { return std::isfinite(x); });
  }));
}

void add_all(Composer& call) {
  Facts sum = call.operand(0);
  for (size_t i = 1; i < call.operand_count(); ++i) sum = call.apply("Add", {sum, call.operand(i)});
  call.set(std::move(sum));
}

void shift(Composer& call, const char* direction) {
  // The runtimes disagree on a distance outside the width.
  for (const int64_t distance : call.evaluates() ? call.tensor(1).integers() : Extents()) {
    if (distance < 0 || distance >= bit_width(call.dtype(0))) fail("a shift by {} bits is undefined", distance);
  }
  call.set(binary(call, "BitShift", {{"direction", std::string(direction)}}));
}

/// 0 where the first operand is, whatever the second.
template <double (*kFunction)(double)>
void scale_unless_zero(Composer& call) {
  combine_floats(call, [](double x, double y) { return x == 0 ? 0 : x * kFunction(y); });
}

double reciprocal(double x) { return 1 / x; }

Meanings unary_meanings() {
  return {
      same("Abs", "ABS", "Abs"),
      same("Acos", "", "Acos"),
      same("Acosh", "", "Acosh"),
      same("Asin", "", "Asin"),
      same("Asinh", "", "Asinh"),
      same("Atan", "", "Atan"),
      same("Atanh", "", "Atanh"),
      same("Ceil", "CEIL", "Ceil"),
      same("Cos", "COS", "Cos"),
      same("Cosh", "", "Cosh"),
      same("Elu", "ELU", "Elu"),
      same("Erf", "", "Erf"),
      same("Exp", "EXP", "Exp"),
      same("Expm1", "", "Expm1"),
      same("Floor", "FLOOR", "Floor"),
      same("", "HARD_SWISH", "HardSwish"),
      same("Invert", "", "BitwiseNot"),
      same("IsInf", "", "IsInf"),
      same("IsNan", "", "IsNaN"),
      same("Log", "LOG", "Log"),
      same("Log1p", "", "Log1p"),
      same("LogicalNot", "LOGICAL_NOT", "Not"),
      same("Neg", "NEG", "Neg", kTotal),
      same("Reciprocal Inv", "", "Reciprocal", kTotal),
      same("Relu", "RELU", "Relu"),
      same("Selu", "", "Selu"),
      same("Sigmoid", "LOGISTIC", "Sigmoid"),
      same("Sign", "SIGN", "Sign"),
      same("Sin", "SIN", "Sin"),
      same("Sinh", "", "Sinh"),
      same("Softplus", "", "Softplus"),
      same("Softsign", "", "Softsign"),
      same("Sqrt", "SQRT", "Sqrt", kTotal),
      same("Tan", "", "Tan"),
      same("Tanh", "TANH", "Tanh"),
      {"Bucketize", "BUCKETIZE", bucketize},
      {"Cast", "CAST", cast, 0, OnCodes::kIgnores},
      {"Erfc", "", [](Composer& call) { map_floats(call, [](double x) { return std::erfc(x); }); }},
      {"", "GELU", gelu},
      {"IsFinite", "", test_finite},
      {"LeakyRelu", "LEAKY_RELU", leaky_relu},
      {"Lgamma", "", [](Composer& call) { map_floats(call, [](double x) { return std::lgamma(x); }); }},
      {"Relu6", "RELU6", [](Composer& call) { call.set(clamped(call, call.operand(0), 0, 6)); }},
      {"", "RELU_0_TO_1", [](Composer& call) { call.set(clamped(call, call.operand(0), 0, 1)); }},
      {"", "RELU_N1_TO_1", [](Composer& call) { call.set(clamped(call, call.operand(0), -1, 1)); }},
      {"Round Rint", "ROUND", round_to_even},
      {"Rsqrt", "RSQRT", [](Composer& call) { map_floats(call, [](double x) { return 1 / std::sqrt(x); }); }, kTotal},
      {"Square", "SQUARE", [](Composer& call) { square_of(call, call.operand(0)); }, kTotal},
  };
}

Meanings binary_meanings() {
  return {
      same("Add AddV2", "ADD", "Add", kSymmetric | kTotal),
      same("BitwiseAnd", "", "BitwiseAnd", kSymmetric),
      same("BitwiseOr", "", "BitwiseOr", kSymmetric),
      same("BitwiseXor", "BITWISE_XOR", "BitwiseXor", kSymmetric, OnCodes::kIgnores),
      same("Div RealDiv", "DIV", "Div", kTotal),
      same("FloorMod", "FLOOR_MOD", "Mod"),
      same("Greater", "GREATER", "Greater"),
      same("GreaterEqual", "GREATER_EQUAL", "GreaterOrEqual"),
      same("Less", "LESS", "Less"),
      same("LessEqual", "LESS_EQUAL", "LessOrEqual"),
      same("LogicalAnd", "LOGICAL_AND", "And", kSymmetric),
      same("LogicalOr", "LOGICAL_OR", "Or", kSymmetric),
      same("Maximum", "MAXIMUM", "Max", kSymmetric, OnCodes::kMoves),
      same("Minimum", "MINIMUM", "Min", kSymmetric, OnCodes::kMoves),
      same("Mul", "MUL", "Mul", kSymmetric | kTotal),
      same("Sub", "SUB", "Sub", kTotal),
      {.tf = "SelectV2", .tfl = "SELECT_V2", .on_codes = OnCodes::kMoves, .data = 1, .onnx = "Where"},
      {"AddN", "ADD_N", add_all},
      {"Atan2", "ATAN2",
       [](Composer& call) { combine_floats(call, [](double y, double x) { return std::atan2(y, x); }); }},
      {"ClipByValue", "", clip},
      {"DivNoNan", "",
       [](Composer& call) { combine_floats(call, [](double a, double b) { return b == 0 ? 0 : a / b; }); }},
      {"Equal", "EQUAL", [](Composer& call) { compare_for_equality(call, false); }, kSymmetric},
      {"FloorDiv", "FLOOR_DIV", floor_division},
      {"LeftShift", "", [](Composer& call) { shift(call, "LEFT"); }},
      {"Mod TruncateMod", "",
       [](Composer& call) {
         call.set(binary(call, "Mod", {{"fmod", int64_t{1}}}));
       }},
      {"MulNoNan", "",
       [](Composer& call) { combine_floats(call, [](double a, double b) { return b == 0 ? 0 : a * b; }); }},
      {"NotEqual", "NOT_EQUAL", [](Composer& call) { compare_for_equality(call, true); }, kSymmetric},
      {"Pow", "POW", power},
      {"", "PRELU", prelu},
      {"RightShift", "RIGHT_SHIFT", [](Composer& call) { shift(call, "RIGHT"); }},
      {"SquaredDifference", "SQUARED_DIFFERENCE", [](Composer& call) { square_of(call, binary(call, "Sub")); },
       kSymmetric | kTotal},
      {"TruncateDiv", "", truncating_division},
      {"Xdivy", "", scale_unless_zero<reciprocal>},
      {"Xlog1py", "", scale_unless_zero<::log1p>},
      {"Xlogy", "", scale_unless_zero<::log>},
  };
}

}  // namespace

Facts activated(const Composer& call, const Facts& x, std::string_view activation) {
  if (activation == "NONE") return x;
  if (activation == "RELU") return call.apply("Relu", {x});
  if (activation == "RELU6") return clamped(call, x, 0, 6);
  if (activation == "RELU_N1_TO_1") return clamped(call, x, -1, 1);
  // TFLite's recurrent operators apply the others, and the rest of its kernels skip them.
  if (call.evaluates()) fail("the fused activation {} is not implemented", printable(activation));
  return described(x.type.dtype, x.type.shape);
}

Meanings elementwise_meanings() {
  Meanings all = unary_meanings();
  for (const Meaning& meaning : binary_meanings()) all.push_back(meaning);
  for (Meaning& meaning : all) meaning.traits |= Op::kElementwise;
  all.push_back({"Select", "SELECT", select_rows, 0, OnCodes::kMoves, 1});
  all.push_back({"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", "FAKE_QUANT",
                 fake_quantize, Op::kQuantizes});
  return all;
}

}  // namespace regraft::meanings
