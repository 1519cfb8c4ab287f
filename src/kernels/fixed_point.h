#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

// Scaling by a real number in integers alone, as TFLite's reference kernels and the Ethos-U do it.

namespace regraft::kernels {

/// The number `multiplier / 2^shift`. TFLite's own "shift" is `31 - shift`.
struct FixedScale {
  int64_t multiplier = 0;
  int shift = 31;

  bool operator==(const FixedScale&) const = default;
};

/// The nearest scale whose multiplier has 31 significant bits; zero if `real` is below 2^-32 or not finite.
/// The shift is at most 62, and negative from 2^31 on.
inline FixedScale fixed_scale(double real) {
  if (!std::isfinite(real) || real == 0) return {};
  int exponent = 0;
  int64_t multiplier = std::llround(std::ldexp(std::frexp(real, &exponent), 31));
  if (multiplier == int64_t{1} << 31) {
    multiplier /= 2;
    ++exponent;
  }
  return exponent < -31 ? FixedScale{} : FixedScale{multiplier, 31 - exponent};
}

/// The same scale with 15 significant bits, as for the 64-bit sums of int16 convolutions.
inline FixedScale narrowed(FixedScale scale) {
  return {std::min<int64_t>((scale.multiplier + (1 << 15)) >> 16, 32767), scale.shift - 16};
}

enum class Rounding : uint8_t {
  kTfl,       ///< Twice: at bit 31 with ties up, and then with ties away from zero.
  kNatural,   ///< Once, with ties up.
  kTruncate,  ///< Towards zero.
};

/// `value * scale`. The shift must be in 0..63. The product is exact, and a result beyond 64 bits wraps.
inline int64_t rescale(int64_t value, FixedScale scale, Rounding rounding = Rounding::kTfl) {
  const __int128 product = static_cast<__int128>(value) * scale.multiplier;
  const auto half_of = [](int shift) { return static_cast<int64_t>((uint64_t{1} << shift) >> 1); };
  if (rounding == Rounding::kTruncate) {
    return static_cast<int64_t>(product < 0 ? -(-product >> scale.shift) : product >> scale.shift);
  }
  if (rounding == Rounding::kNatural || scale.shift <= 31) {
    return static_cast<int64_t>((product + half_of(scale.shift)) >> scale.shift);
  }
  const __int128 high = (product + half_of(31)) >> 31;
  return static_cast<int64_t>((high + half_of(scale.shift - 31) - (high < 0 ? 1 : 0)) >> (scale.shift - 31));
}

}  // namespace regraft::kernels
