#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "kernels/fixed_point.h"
#include "support/function_ref.h"

// Curves in integers alone, bit for bit as TFLite's reference kernels have them.

namespace regraft::kernels {

/// The exponent of a scale that is a power of two, or within a thousandth of one.
std::optional<int> power_of_two(float scale);

/// `value / 2^bits`, with ties away from zero. `bits` is in 0..31.
inline int32_t shifted_right(int32_t value, int bits) {
  return bits == 0 ? value : static_cast<int32_t>((value + (int64_t{1} << (bits - 1)) - (value < 0 ? 1 : 0)) >> bits);
}

/// A function from int16 to int16 as 512 line segments.
struct Segments {
  std::array<int16_t, 513> ends;

  /// `Real`, float or double, is the type in which the ends are computed.
  template <typename Real>
  static Segments sample(Real input_scale, int32_t input_zero_point, Real output_scale,
                         FunctionRef<Real(Real)> function);

  int32_t operator()(int32_t value) const {
    const int16_t* segment = &ends[256 + (value >> 7)];
    const auto rise = static_cast<int16_t>(segment[1] - segment[0]);
    return static_cast<int16_t>(segment[0] + ((rise * (value & 127) + 64) >> 7));
  }
};

/// For the 8-bit softmax: element `d` is exp(-d * step) in units of 2^-31, where `step` is beta times the input's
/// scale. Throws an `Error` for a step below 2^-26.
std::array<int32_t, 256> softmax_exponentials(double step);

/// For the int16 softmax, in units of 2^-15: exp(x) for x from -10 to 0, and 1 / x for x from 1 to 2.
const Segments& softmax_exponential();
const Segments& softmax_reciprocal();

/// The logistic function or tanh of an int16 with this scale, in units of 2^-15.
class Sigmoid16 {
 public:
  enum class Curve : uint8_t { kLogistic, kTanh };

  /// Throws an `Error` for a scale so large that the reference kernel overflows.
  Sigmoid16(Curve curve, float input_scale);

  int32_t operator()(int32_t value) const;

 private:
  Curve curve_;
  FixedScale scale_;  ///< To units of 1/12288.
};

}  // namespace regraft::kernels
