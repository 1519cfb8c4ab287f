// Functions of float vectors that agree with the C library on NaN, infinities and signs, and otherwise to
// about a millionth. Highway includes this once for each target.

#if defined(REGRAFT_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef REGRAFT_VECTOR_MATH_INL_H
#undef REGRAFT_VECTOR_MATH_INL_H
#else
#define REGRAFT_VECTOR_MATH_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cfloat>
#include <cmath>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE::math {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kFloats;
inline constexpr hn::RebindToSigned<hn::ScalableTag<float>> kIntegers;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);

using Vector = decltype(hn::Zero(kFloats));
using Mask = decltype(hn::Eq(hn::Zero(kFloats), hn::Zero(kFloats)));

/// On x86 a minimum or maximum with a NaN is its second operand.
inline constexpr bool kKeepsSecondNan = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

HWY_INLINE Vector all(float value) { return hn::Set(kFloats, value); }

/// These two keep a NaN in `x`.
HWY_INLINE Vector at_least(Vector x, Vector bound) {
  return kKeepsSecondNan ? hn::Max(bound, x) : hn::IfThenElse(x < bound, bound, x);
}
HWY_INLINE Vector at_most(Vector x, Vector bound) {
  return kKeepsSecondNan ? hn::Min(bound, x) : hn::IfThenElse(bound < x, bound, x);
}

HWY_INLINE Vector max(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_least(a, b)); }
HWY_INLINE Vector min(Vector a, Vector b) { return hn::IfThenElse(hn::IsNaN(b), b, at_most(a, b)); }

/// From the constant coefficient up.
template <typename... Rest>
HWY_INLINE Vector polynomial(Vector x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return all(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, all(first));
  }
}

template <typename Exact>
HWY_NOINLINE Vector patched(Vector fast, Mask is_right, Vector a, Vector b, Exact exact) {
  float left[kLanes];
  float right[kLanes];
  hn::StoreU(a, kFloats, left);
  hn::StoreU(b, kFloats, right);
  for (int64_t i = 0; i < kLanes; ++i) left[i] = exact(left[i], right[i]);
  return hn::IfThenElse(is_right, fast, hn::LoadU(kFloats, left));
}

/// `fast` where it `is_right`, and what the C library gives elsewhere.
HWY_INLINE Vector guarded(Vector fast, Mask is_right, float (*exact)(float), Vector x) {
  if (HWY_LIKELY(hn::AllTrue(kFloats, is_right))) return fast;
  return patched(fast, is_right, x, x, [exact](float value, float /*same*/) { return exact(value); });
}

HWY_INLINE Mask is_within(Vector x, float bound) { return hn::Abs(x) < all(bound); }
HWY_INLINE Mask is_positive_and_normal(Vector x) { return hn::And(x >= all(FLT_MIN), x <= all(FLT_MAX)); }

/// Highway's own roundings of scalars lose the sign of a zero, or round a tie away from it.
HWY_INLINE Vector rounded(Vector fast, float (*exact)(float), Vector x) {
  return HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 ? guarded(fast, hn::FirstN(kFloats, 0), exact, x) : fast;
}

HWY_INLINE Vector exp(Vector x) {
  x = at_most(at_least(x, all(-104)), all(89));
  // The sum rounds to an integer, and holds it in its low bits.
  constexpr float kRounder = 0x1.8p23F;
  const Vector sum = hn::MulAdd(x, all(std::numbers::log2e_v<float>), all(kRounder));
  const Vector n = sum - all(kRounder);
  const Vector r = hn::MulAdd(n, all(2.12194440e-4F), hn::MulAdd(n, all(-0.693359375F), x));
  const Vector power = polynomial(r, 1, 1, 0.4999923F, 0.16667116F, 0.041890275F, 0.008312508F);
#if HWY_TARGET == HWY_AVX3
  return Vector{_mm512_scalef_ps(power.raw, n.raw)};
#else
  // In two halves, since 2^n may be no normal number.
  const auto biased = hn::BitCast(kIntegers, sum) - hn::BitCast(kIntegers, all(kRounder - 254));
  const auto half = hn::ShiftRight<1>(biased);
  return power * hn::BitCast(kFloats, hn::ShiftLeft<23>(half)) * hn::BitCast(kFloats, hn::ShiftLeft<23>(biased - half));
#endif
}

/// Beside the 1, a small exponential does not count and a large one may be infinite, so one factor scales it.
HWY_INLINE Vector sigmoid(Vector x) {
  x = at_most(at_least(x, all(-89)), all(87));
  constexpr float kBiasedRounder = 0x1.8p23F + 127;
  const Vector sum = hn::MulAdd(x, all(-std::numbers::log2e_v<float>), all(kBiasedRounder));
  const Vector r = hn::MulAdd(sum - all(kBiasedRounder), all(std::numbers::ln2_v<float>), x);
  const Vector power = polynomial(r, 1, -1, 0.4999923F, -0.16667116F, 0.041890275F, -0.008312508F);
  const Vector scale = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kIntegers, sum)));
  return all(1) / hn::MulAdd(power, scale, all(1));
}

/// An odd function that is `ratio` at |x| up to `limit`, and exactly 1 from there.
HWY_INLINE Vector saturated(Vector x, Vector ratio, float limit) {
  return hn::CopySignToAbs(hn::IfThenElse(hn::Abs(x) > all(limit), all(1), at_most(ratio, all(1))), x);
}

// The coefficients of these two, of `exp` and of `sin` are minimax fits of the relative error.
HWY_INLINE Vector tanh(Vector x) {
  const Vector square = x * x;
  const Vector above = polynomial(square, 1, 0.13380376F, 0.0034948157F, 2.0596342e-5F, 1.3336934e-8F);
  const Vector below = polynomial(square, 1, 0.46713692F, 0.025874045F, 0.00032843705F, 7.7693204e-7F);
  return saturated(x, hn::Abs(x) * above / below, 9.01F);
}

HWY_INLINE Vector erf(Vector x) {
  const Vector square = x * x;
  const Vector above =
      polynomial(square, 1.1283791F, 0.19040655F, 0.05274874F, 0.0037656215F, 0.000284883F, 2.0500888e-6F);
  const Vector below = polynomial(square, 1, 0.50207615F, 0.11410915F, 0.014969226F, 0.0011625369F, 3.8091744e-5F);
  return saturated(x, hn::Abs(x) * above / below, 3.92F);
}

HWY_INLINE Vector log(Vector x) { return guarded(hn::Log(kFloats, x), is_positive_and_normal(x), ::logf, x); }

/// Highway reduces an angle exactly up to here.
inline constexpr float kLargestAngle = 39000;

/// Needs a fused multiply-add, with which three parts of pi reduce the angle exactly.
HWY_INLINE Vector sin_by_half_turns(Vector x) {
  constexpr float kRounder = 0x1.8p23F;
  const Vector angle = hn::Abs(x);
  const Vector sum = hn::MulAdd(angle, all(std::numbers::inv_pi_v<float>), all(kRounder));
  const Vector n = sum - all(kRounder);
  const Vector r =
      hn::MulAdd(n, all(3.430249e-15F), hn::MulAdd(n, all(8.742278e-8F), hn::MulAdd(n, all(-3.1415927F), angle)));
  const Vector ratio = polynomial(r * r, 1, -0.1666666F, 0.008333056F, -0.0001980884F, 2.6040045e-6F);
  const Vector odd = hn::BitCast(kFloats, hn::ShiftLeft<31>(hn::BitCast(kIntegers, sum)));
  return hn::Xor(hn::Max(hn::Min(r * ratio, all(1)), all(-1)), hn::Xor(odd, hn::Xor(x, angle)));
}

HWY_INLINE Vector sin(Vector x) {
  return guarded(HWY_NATIVE_FMA ? sin_by_half_turns(x) : hn::Sin(kFloats, x), is_within(x, kLargestAngle), ::sinf, x);
}
HWY_INLINE Vector cos(Vector x) { return guarded(hn::Cos(kFloats, x), is_within(x, kLargestAngle), ::cosf, x); }

/// For x below 88.
HWY_INLINE Vector expm1(Vector x) { return hn::Expm1(kFloats, hn::Max(x, all(-87))); }

HWY_INLINE Vector softplus(Vector x) {
  return at_least(x, all(0)) + hn::Log1p(kFloats, hn::Min(exp(hn::Neg(hn::Abs(x))), all(1)));
}

HWY_INLINE Vector pow(Vector base, Vector exponent) {
  const Vector magnitude = hn::Abs(base);
  const Vector logarithm = exponent * hn::Log(kFloats, magnitude);
  const Vector power = exp(logarithm);
  const Vector half = exponent * all(0.5F);
  const Vector of_negative = hn::IfThenElse(hn::Floor(exponent) == exponent,
                                            hn::IfThenElse(hn::Floor(half) == half, power, hn::Neg(power)), all(NAN));
  const Vector fast = hn::IfThenElse(base < all(0), of_negative, power);
  // The error grows with the logarithm.
  const Mask is_right = hn::And(is_positive_and_normal(magnitude), is_within(logarithm, 12));
  return HWY_LIKELY(hn::AllTrue(kFloats, is_right)) ? fast : patched(fast, is_right, base, exponent, ::powf);
}

/// To the nearest number that has so many bits after the point, ties to even.
template <int kFractionBits>
HWY_INLINE Vector narrowed(Vector x) {
  constexpr int kDropped = 23 - kFractionBits;
  constexpr hn::RebindToUnsigned<hn::ScalableTag<float>> kBits;
  const auto bits = hn::BitCast(kBits, x);
  const auto odd = hn::And(hn::ShiftRight<kDropped>(bits), hn::Set(kBits, 1));
  const auto kept = hn::ShiftRight<kDropped>(bits + odd + hn::Set(kBits, (1U << (kDropped - 1)) - 1));
  return hn::IfThenElse(hn::IsNaN(x), x, hn::BitCast(kFloats, hn::ShiftLeft<kDropped>(kept)));
}

HWY_INLINE Vector to_half(Vector x) {
  const Vector magnitude = hn::Abs(x);
  // A float's spacing at 0.5 is that of the subnormal halves.
  const Vector near =
      hn::IfThenElse(magnitude < all(0x1p-14F), (magnitude + all(0.5F)) - all(0.5F), narrowed<10>(magnitude));
  return hn::CopySignToAbs(hn::IfThenElse(near > all(65504), all(HUGE_VALF), near), x);
}

}  // namespace regraft::kernels::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
