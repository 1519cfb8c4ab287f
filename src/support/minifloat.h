#pragma once

#include <cstdint>

namespace regraft {

/// A binary floating-point format narrower than float32.
struct Minifloat {
  enum class Specials : uint8_t {
    kIeee,             ///< Infinities and NaNs in the top exponent.
    kNanAllOnes,       ///< No infinity; the largest magnitude code is NaN.
    kNanNegativeZero,  ///< No infinity; the code of -0 is NaN.
    kNone,
  };

  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  double decode(uint32_t code) const;

  /// Rounds to nearest, ties to even. Past the largest finite value it gives that value if
  /// `saturate` is set or the format has nothing else, and otherwise infinity or NaN.
  /// Raises FE_OVERFLOW and FE_UNDERFLOW as hardware would.
  uint32_t encode(double value, bool saturate = false) const;
};

}  // namespace regraft
