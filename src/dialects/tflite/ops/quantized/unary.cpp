// Element-wise operators with one operand.

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <bit>
#include <cmath>
#include <numbers>

#include "dialects/tflite/ops/quantized/families.h"
#include "dialects/tflite/ops/quantized/operands.h"
#include "support/error.h"

namespace regraft::tfl::quantized {
namespace {

class Unary {
 public:
  explicit Unary(Evaluation& call) : in(operand_encoding(call, 0)), out(result_encoding(call, in)), call_(call) {}

  const Encoding in;
  const Encoding out;

  /// `function` maps a stored number less its zero point to the same of the result.
  void map(FunctionRef<int32_t(int32_t)> function) const { map(function, out.range); }

  void map(FunctionRef<int32_t(int32_t)> function, Range range) const {
    std::vector<int32_t> values = widened(call_.tensor(0), in.zero_point);
    for (int32_t& value : values) value = range.clamp(int64_t{function(value)} + out.zero_point);
    set_result(call_, values);
  }

  /// A real function: sampled at each input for 8 bits, and interpolated for 16.
  void sample(FunctionRef<float(float)> function) const {
    if (in.is_wide()) {
      require_symmetry();
      return map(kernels::Segments::sample(in.scale, 0, out.scale, function));
    }
    constexpr Range kReach{-256, 256};
    std::array<int32_t, 256> table;
    const int32_t first = in.range.lowest - in.zero_point;
    for (int32_t i = 0; i < 256; ++i) {
      table[i] = kReach.clamp_real(std::round(function(in.scale * (first + i)) * (1 / out.scale)));
    }
    map([&](int32_t x) { return table[x - first]; });
  }

  void require_symmetry() const {
    if (in.zero_point != 0 || out.zero_point != 0) fail("in i16, its zero points must be 0");
  }

  void require_8_bits() const {
    if (in.is_wide()) fail("evaluation of quantized i16 is not implemented");
  }

 private:
  Evaluation& call_;
};

void clip(Evaluation& call, float lowest, float highest) {
  const Unary op(call);
  const FixedScale scale = fixed_scale(op.in.scale / op.out.scale);
  op.map([&](int32_t x) { return scaled(x, scale); }, range_between(op.out, lowest, highest));
}

void absolute(Evaluation& call) {
  const Unary op(call);
  const FixedScale scale = fixed_scale(op.in.scale / op.out.scale);
  op.map([&](int32_t x) { return scaled(std::abs(x), scale); });
}

void leaky_relu(Evaluation& call) {
  const Unary op(call);
  const auto alpha = static_cast<float>(call.float_attribute("alpha"));
  const FixedScale positive = fixed_scale(op.in.scale / op.out.scale);
  const FixedScale negative = fixed_scale(op.in.scale * alpha / op.out.scale);
  op.map([&](int32_t x) { return scaled(x, x >= 0 ? positive : negative); });
}

/// In 16-bit fixed point: the input at the result's scale, times a gate between 0 and 1.
void hard_swish(Evaluation& call) {
  const Unary op(call);
  op.require_8_bits();
  const float fine_scale = op.in.scale / 128;
  const FixedScale to_result = kernels::narrowed(fixed_scale(fine_scale / op.out.scale));
  const FixedScale to_gate = kernels::narrowed(fixed_scale(fine_scale / (3.0F / 32768)));
  if (to_result.shift < 15 || to_gate.shift < -15) fail("the scale of its operand is too large");
  const Range halves = range_of(DType::kI16);
  const auto times = [](int32_t value, FixedScale scale) -> int32_t {
    return gemmlowp::SaturatingRoundingDoublingHighMul<int16_t>(value, scale.multiplier);
  };
  op.map([&](int32_t x) {
    const int32_t fine = x * 128;
    const int32_t ramp = to_gate.shift < 15
                             ? halves.clamp(2 * times(halves.clamp(int64_t{fine} << (14 - to_gate.shift)), to_gate))
                             : shifted_right(times(fine, to_gate), to_gate.shift - 15);
    const int32_t gate = (ramp + 32768) >> 1;
    return shifted_right(gate * times(fine, to_result) / 32768, to_result.shift - 15);
  });
}

void sigmoid(Evaluation& call, kernels::Sigmoid16::Curve curve, float (*function)(float)) {
  const Unary op(call);
  if (!op.in.is_wide()) return op.sample(function);
  op.require_symmetry();
  if (power_of_two(op.out.scale) != -15) fail("in i16, its result must have the scale 1/32768");
  op.map(kernels::Sigmoid16(curve, op.in.scale));
}

void logistic(Evaluation& call) {
  sigmoid(call, kernels::Sigmoid16::Curve::kLogistic, [](float x) { return 1 / (1 + std::exp(-x)); });
}

void hyperbolic_tangent(Evaluation& call) {
  sigmoid(call, kernels::Sigmoid16::Curve::kTanh, [](float x) { return std::tanh(x); });
}

void exponential(Evaluation& call) {
  Unary(call).sample([](float x) { return std::exp(x); });
}

void logarithm(Evaluation& call) {
  const Unary op(call);
  op.require_8_bits();
  const float lowest = (op.out.range.lowest - op.out.zero_point) * op.out.scale;
  op.sample([&](float x) { return x <= 0 ? lowest : std::log(x); });
}

void elu(Evaluation& call) {
  const Unary op(call);
  op.require_8_bits();
  op.sample([](float x) { return x < 0 ? std::expm1(x) : x; });
}

void gelu(Evaluation& call) {
  const Unary op(call);
  op.require_8_bits();
  constexpr auto kRootOfHalf = static_cast<float>(std::numbers::sqrt2 / 2);
  constexpr auto kSlope = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  if (call.int_attribute("approximate") == 0) {
    return op.sample([](float x) { return 0.5F * x * std::erfc(x * -kRootOfHalf); });
  }
  op.sample([](float x) { return 0.5F * x * (1 + std::tanh(kSlope * (x + 0.044715F * x * x * x))); });
}

/// 1 / sqrt(value) for a value in 1..255, after five of Newton's steps in fixed point.
FixedScale inverse_root(int32_t value) {
  if (value == 1) return {INT32_MAX, 31};
  using Number = gemmlowp::FixedPoint<int32_t, 3>;
  const int pairs = (std::countl_zero(static_cast<uint32_t>(value)) - 1) / 2 - 1;
  const Number half = gemmlowp::SaturatingRoundingMultiplyByPOT<-1>(Number::FromRaw((value << (2 * pairs)) >> 1));
  Number root = Number::One();
  for (int step = 0; step < 5; ++step) {
    const Number cube = gemmlowp::Rescale<3>(root * root * root);
    root = gemmlowp::Rescale<3>(Number::FromRaw(3 << 27) * root - half * cube);
  }
  const int32_t raw = (root * gemmlowp::FixedPoint<int32_t, 0>::FromDouble(std::numbers::sqrt2 / 2)).raw();
  return pairs > 11 ? FixedScale{raw << (pairs - 11), 31} : FixedScale{raw, 42 - pairs};
}

void reciprocal_root(Evaluation& call) {
  const Unary op(call);
  const std::vector<int32_t> values = widened(call.tensor(0), op.in.zero_point);
  if (std::ranges::any_of(values, [](int32_t x) { return x < 0; })) fail("its operand has a negative element");
  const float highest = op.out.range.highest * op.out.scale;
  if (op.in.is_wide()) return op.sample([&](float x) { return x <= 0 ? highest : 1 / std::sqrt(x); });
  constexpr int kBits = 20;
  const FixedScale scale = fixed_scale(1.0 / (std::sqrt(op.in.scale) * op.out.scale));
  if (scale.shift + kBits > 62) fail("its scales are too large");
  op.map([&](int32_t x) {
    if (x == 0) return 255;
    const FixedScale root = inverse_root(x);
    return scaled(scaled(1, {root.multiplier, root.shift - kBits}), {scale.multiplier, scale.shift + kBits});
  });
}

constexpr NamedKernel kKernels[] = {
    {"ABS", absolute},
    {"ELU", elu},
    {"EXP", exponential},
    {"GELU", gelu},
    {"HARD_SWISH", hard_swish},
    {"LEAKY_RELU", leaky_relu},
    {"LOG", logarithm},
    {"LOGISTIC", logistic},
    {"RELU", [](Evaluation& call) { clip(call, 0, INFINITY); }},
    {"RELU6", [](Evaluation& call) { clip(call, 0, 6); }},
    {"RELU_0_TO_1", [](Evaluation& call) { clip(call, 0, 1); }},
    {"RELU_N1_TO_1", [](Evaluation& call) { clip(call, -1, 1); }},
    {"RSQRT", reciprocal_root},
    {"TANH", hyperbolic_tangent},
};

}  // namespace

std::span<const NamedKernel> unary_kernels() { return kKernels; }

}  // namespace regraft::tfl::quantized
