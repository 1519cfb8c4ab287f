#include "support/minifloat.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <limits>

namespace regraft {

double Minifloat::decode(uint32_t code) const {
  const uint32_t sign_bit = 1U << (exponent_bits + mantissa_bits);
  const uint32_t magnitude = code & (sign_bit - 1);
  const uint32_t mantissa = magnitude & ((1U << mantissa_bits) - 1);
  const int exponent = static_cast<int>(magnitude >> mantissa_bits);
  const bool top = specials == Specials::kIeee && exponent == (1 << exponent_bits) - 1;
  if ((top && mantissa != 0) || (specials == Specials::kNanAllOnes && magnitude == sign_bit - 1) ||
      (specials == Specials::kNanNegativeZero && code == sign_bit)) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  const uint32_t significand = exponent == 0 ? mantissa : mantissa | (1U << mantissa_bits);
  const double value = top ? std::numeric_limits<double>::infinity()
                           : std::ldexp(significand, std::max(exponent, 1) - bias - mantissa_bits);
  return (code & sign_bit) != 0 ? -value : value;
}

uint32_t Minifloat::encode(double value, bool saturate) const {
  const uint32_t sign_bit = 1U << (exponent_bits + mantissa_bits);
  const uint32_t sign = std::signbit(value) ? sign_bit : 0;
  const uint32_t infinity = sign_bit - (1U << mantissa_bits);
  uint32_t largest = sign_bit - 1;
  uint32_t nan = sign | largest;
  uint32_t overflow = nan;
  if (specials == Specials::kIeee) {
    largest = infinity - 1;
    overflow = sign | infinity;
    nan = overflow | (1U << (mantissa_bits - 1));
  } else if (specials == Specials::kNanAllOnes) {
    largest -= 1;
  } else if (specials == Specials::kNanNegativeZero) {
    nan = overflow = sign_bit;
  }
  if (saturate) overflow = sign | largest;
  if (std::isnan(value)) return nan;
  if (std::isinf(value)) return overflow;

  const double magnitude = std::fabs(value);
  const int exponent = magnitude == 0 ? 1 - bias : std::max(std::ilogb(magnitude), 1 - bias);
  const double scaled = std::ldexp(magnitude, mantissa_bits - exponent);
  const double significand = std::nearbyint(scaled);
  // A significand that rounds up to the next power of two carries into the exponent by itself.
  const uint64_t code =
      (static_cast<uint64_t>(exponent + bias - 1) << mantissa_bits) + static_cast<uint64_t>(significand);
  if (code > largest) {
    std::feraiseexcept(FE_OVERFLOW);
    return overflow;
  }
  if (code < (1U << mantissa_bits) && significand != scaled) std::feraiseexcept(FE_UNDERFLOW);
  return code == 0 && specials == Specials::kNanNegativeZero ? 0 : sign | static_cast<uint32_t>(code);
}

}  // namespace regraft
