#include "kernels/fixed_functions.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <cmath>

#include "support/error.h"

namespace regraft::kernels {
namespace {

/// NaN gives the lowest.
int16_t saturated(double value) {
  return value > INT16_MIN ? static_cast<int16_t>(std::min<double>(value, INT16_MAX)) : INT16_MIN;
}

/// The logistic function at steps of 1/24. Each knot is moved by half of what its segment misses the curve by.
std::array<int32_t, 256> logistic_knots() {
  const auto curve = [](double place) { return 65536 / (1 + std::exp(-place / 24)); };
  std::array<int32_t, 256> knots;
  for (int i = 0; i < 255; ++i) {
    const double miss = (curve(i) + curve(i + 1)) / 2 - curve(i + 0.5);
    knots[i] = static_cast<int32_t>(std::lround(curve(i) - miss / 2));
  }
  knots[255] = 65535;
  return knots;
}

/// The logistic function of `magnitude / (24 * 2^bits)`, in units of 2^-(16 + bits); nothing beyond the knots.
std::optional<int32_t> interpolated_logistic(int64_t magnitude, int bits) {
  static const std::array<int32_t, 256> knots = logistic_knots();
  const int64_t knot = magnitude >> bits;
  if (knot >= 255) return std::nullopt;
  const auto along = static_cast<int32_t>(magnitude - (knot << bits));
  return (knots[knot] << bits) + along * (knots[knot + 1] - knots[knot]);
}

}  // namespace

std::optional<int> power_of_two(float scale) {
  const float exponent = std::log(scale) * (1.0F / std::log(2.0F));
  if (!(std::abs(exponent - std::round(exponent)) < 1e-3F)) return std::nullopt;
  return static_cast<int>(std::round(exponent));
}

template <typename Real>
Segments Segments::sample(Real input_scale, int32_t input_zero_point, Real output_scale,
                          FunctionRef<Real(Real)> function) {
  const Real first = input_scale * (INT16_MIN - input_zero_point), last = input_scale * (INT16_MAX - input_zero_point);
  const Real step = (last - first) / 512;
  const Real unit = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
  // Compilers may fuse the reference kernel's multiplications and additions, which moves one end in a thousand by 1.
  // These are fused as in conda-forge's build.
  const auto place = [&](int i) { return std::fma(static_cast<Real>(i), step, first); };
  Segments segments;
  for (int i = 0; i < 512; ++i) {
    const Real start = std::round(function(place(i)) * unit);
    const Real middle = std::round(function(place(i) + step / 2) * unit);
    const Real miss = std::round(std::fma(function(place(i + 1)), unit, start) / 2) - middle;
    segments.ends[i] = saturated(start - std::round(miss / 2));
  }
  segments.ends[512] = saturated(std::round(function(last) * unit));
  return segments;
}

template Segments Segments::sample(float, int32_t, float, FunctionRef<float(float)>);

std::array<int32_t, 256> softmax_exponentials(double step) {
  // The argument has 5 bits before the point.
  const FixedScale scale = fixed_scale(std::min(std::ldexp(step, 26), double{INT32_MAX}));
  if (!(step > 0) || scale.shift > 30) fail("beta times the scale of the softmax's operand is {}", step);
  const int64_t reach = (31 << 26) / (int64_t{1} << (31 - scale.shift));
  std::array<int32_t, 256> powers{};
  for (int64_t distance = 0; distance <= std::min<int64_t>(reach, 255); ++distance) {
    const auto argument = gemmlowp::FixedPoint<int32_t, 5>::FromRaw(static_cast<int32_t>(rescale(-distance, scale)));
    powers[distance] = gemmlowp::exp_on_negative_values(argument).raw();
  }
  return powers;
}

const Segments& softmax_exponential() {
  static const Segments table =
      Segments::sample<double>(10.0 / 65535, INT16_MAX, 2.0 / 65535, [](double x) { return std::exp(x); });
  return table;
}

const Segments& softmax_reciprocal() {
  static const Segments table =
      Segments::sample<double>(1.0 / 65535, INT16_MIN, 2.0 / 65535, [](double x) { return 1 / (1 + x); });
  return table;
}

Sigmoid16::Sigmoid16(Curve curve, float input_scale) : curve_(curve), scale_{0, 0} {
  const std::optional<int> power = power_of_two(input_scale);
  if (power == -12 || (power == -11 && curve == Curve::kTanh)) {
    scale_.multiplier = power == -12 ? 3 : 6;
    return;
  }
  double multiplier = input_scale * 4096.0 * 3.0;
  if (!(multiplier > 0 && multiplier < 65536)) fail("its i16 operand cannot have the scale {}", input_scale);
  for (; multiplier <= 32767.0 / 2 && scale_.shift <= 30; ++scale_.shift) multiplier *= 2;
  scale_.multiplier = static_cast<int64_t>(multiplier);
}

int32_t Sigmoid16::operator()(int32_t value) const {
  const int64_t x = rescale(value, scale_, Rounding::kNatural);
  if (curve_ == Curve::kLogistic) {
    const int32_t y = interpolated_logistic(std::abs(x), 9).value_or(0x7FFF << 10);
    return ((x >= 0 ? y : (1 << 25) - y - 1) + (1 << 9)) >> 10;
  }
  const int32_t y = interpolated_logistic(std::abs(x), 8).value_or(0xFFFF << 8) - (1 << 23);
  return ((x >= 0 ? y : -y - 1) + (1 << 7)) >> 8;
}

}  // namespace regraft::kernels
