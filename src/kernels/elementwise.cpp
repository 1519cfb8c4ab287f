#include "kernels/elementwise.h"

#include "kernels/dispatch.h"
#include "support/minifloat.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr Minifloat kHalf{5, 10, 15, Minifloat::Specials::kIeee};
constexpr hn::ScalableTag<float> kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

template <Arithmetic kOperation, typename T>
HWY_INLINE T apply(T a, T b) {
  if constexpr (kOperation == Arithmetic::kAdd) return a + b;
  if constexpr (kOperation == Arithmetic::kSub) return a - b;
  if constexpr (kOperation == Arithmetic::kMul) return a * b;
  if constexpr (kOperation == Arithmetic::kDiv) return a / b;
}

HWY_INLINE auto load(Run run, int64_t index) {
  return run.repeats ? hn::Set(kFloats, *run.data) : hn::LoadU(kFloats, run.data + index);
}

/// The tail is scalar, since the idle lanes of a partial vector would raise flags.
template <Arithmetic kOperation>
void apply_to_runs(Run a, Run b, float* result, int64_t count) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) hn::StoreU(apply<kOperation>(load(a, i), load(b, i)), kFloats, result + i);
  for (; i < count; ++i) result[i] = apply<kOperation>(a.data[a.repeats ? 0 : i], b.data[b.repeats ? 0 : i]);
}

void compute(Arithmetic operation, Run a, Run b, float* result, int64_t count) {
  switch (operation) {
    case Arithmetic::kAdd: return apply_to_runs<Arithmetic::kAdd>(a, b, result, count);
    case Arithmetic::kSub: return apply_to_runs<Arithmetic::kSub>(a, b, result, count);
    case Arithmetic::kMul: return apply_to_runs<Arithmetic::kMul>(a, b, result, count);
    case Arithmetic::kDiv: return apply_to_runs<Arithmetic::kDiv>(a, b, result, count);
  }
}

// Without F16C, Highway's conversions truncate and know no infinity.
constexpr bool kConvertsHalves = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;
constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kHalves;
constexpr hn::Rebind<uint16_t, hn::ScalableTag<float>> kCodes;

void widen(const uint16_t* source, float* target, int64_t count) {
  int64_t i = 0;
  for (; kConvertsHalves && i + kLanes <= count; i += kLanes) {
    hn::StoreU(hn::PromoteTo(kFloats, hn::BitCast(kHalves, hn::LoadU(kCodes, source + i))), kFloats, target + i);
  }
  for (; i < count; ++i) target[i] = static_cast<float>(kHalf.decode(source[i]));
}

void narrow(const float* source, uint16_t* target, int64_t count) {
  int64_t i = 0;
  for (; kConvertsHalves && i + kLanes <= count; i += kLanes) {
    hn::StoreU(hn::BitCast(kCodes, hn::DemoteTo(kHalves, hn::LoadU(kFloats, source + i))), kCodes, target + i);
  }
  for (; i < count; ++i) target[i] = static_cast<uint16_t>(kHalf.encode(source[i]));
}

}  // namespace
}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {

void arithmetic(Arithmetic operation, Run a, Run b, float* result, int64_t count) {
  REGRAFT_DISPATCH(compute)(operation, a, b, result, count);
}

void widen_f16(const uint16_t* source, float* target, int64_t count) { REGRAFT_DISPATCH(widen)(source, target, count); }

void narrow_to_f16(const float* source, uint16_t* target, int64_t count) {
  REGRAFT_DISPATCH(narrow)(source, target, count);
}

}  // namespace regraft::kernels
#endif
