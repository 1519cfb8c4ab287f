#include "kernels/tile_operators.h"

#include <algorithm>
#include <utility>

#include "kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/tile_operators.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {
namespace {

using namespace math;

template <typename Function, int64_t kBatch>
HWY_INLINE void map_vectors(const float* a, const float* b, const float* c, float* result, int64_t first) {
  Vector values[kBatch];
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBatch; ++i) {
    const int64_t j = first + i * kLanes;
    values[i] = Function::apply(hn::LoadU(kFloats, a + j), hn::LoadU(kFloats, b + j), hn::LoadU(kFloats, c + j));
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < kBatch; ++i) hn::StoreU(values[i], kFloats, result + first + i * kLanes);
}

template <typename Function>
void map_tile(const TileView* views, const ViewChoice& choice, int64_t rows, int64_t columns) {
  // One vector alone would wait for each step of a long function.
  constexpr int64_t kBatch = 4;
  TileView result = views[choice.result];
  TileView a = views[choice.operands[0]];
  TileView b = views[choice.operands[1]];
  TileView c = views[choice.operands[2]];
  for (; rows > 0; --rows, result.data += result.stride, a.data += a.stride, b.data += b.stride, c.data += c.stride) {
    if (kLanes > 1 && HWY_LIKELY(columns == kTileColumns)) {
      for (int64_t j = 0; j < kTileColumns; j += kBatch * kLanes)
        map_vectors<Function, kBatch>(a.data, b.data, c.data, result.data, j);
    } else {
      for (int64_t j = 0; j < columns; j += kLanes) map_vectors<Function, 1>(a.data, b.data, c.data, result.data, j);
    }
  }
}

HWY_INLINE Vector truth(Mask holds) { return hn::IfThenElseZero(holds, all(1)); }
HWY_INLINE Vector to_bool(Vector x) { return truth(hn::Not(x == all(0))); }
HWY_INLINE Vector to_integer(Vector x) { return rounded(hn::Trunc(x), ::truncf, x) + all(0); }
HWY_INLINE Vector leaky(Vector x, Vector slope) { return hn::IfThenElse(x < all(0), x * slope, x); }

HWY_INLINE Vector sign(Vector x) { return hn::IfThenElse(hn::IsNaN(x), x, truth(x > all(0)) - truth(x < all(0))); }

HWY_INLINE Vector hard_sigmoid(Vector x, Vector slope, Vector offset) {
  return at_most(at_least(x * slope + offset, all(0)), all(1));
}

HWY_INLINE Vector gelu(Vector x) { return x * all(0.5F) * (all(1) + erf(x * all(0.70710678F))); }

HWY_INLINE Vector gelu_by_tanh(Vector x) {
  return x * all(0.5F) * (all(1) + tanh(x * polynomial(x * x, 0.79788456F, 0.035677408F)));
}

HWY_INLINE Vector cosh(Vector x) {
  const Vector half = exp(hn::Abs(x)) * all(0.5F);
  return guarded(half + all(0.25F) / half, is_within(x, 88), ::coshf, x);
}

HWY_INLINE Vector acosh(Vector x) {
  return guarded(hn::Acosh(kFloats, x), hn::And(x >= all(1), x < all(1e18F)), ::acoshf, x);
}

/// The kernel of an expression in the vectors a, b and c.
#define KERNEL(expression)                                                                                      \
  [] {                                                                                                          \
    struct Function {                                                                                           \
      HWY_ATTR static HWY_INLINE Vector apply(Vector a, [[maybe_unused]] Vector b, [[maybe_unused]] Vector c) { \
        return (expression);                                                                                    \
      }                                                                                                         \
    };                                                                                                          \
    return &map_tile<Function>;                                                                                 \
  }()

std::span<const TileOperator> operators() {
  static constexpr auto kCopy = KERNEL(a);
  static constexpr auto kTruncate = KERNEL(to_integer(a));
  static constexpr auto kLeaky = KERNEL(leaky(a, b));
  static constexpr TileOperator kTable[] = {
      {"Abs", KERNEL(hn::Abs(a)), 1},
      {"Acos", KERNEL(guarded(hn::Acos(kFloats, a), is_within(a, 1), ::acosf, a)), 1},
      {"Acosh", KERNEL(acosh(a)), 1},
      {"Add", KERNEL(a + b), 2},
      {"And", KERNEL(hn::Min(a, b)), 2},
      {"Asin", KERNEL(guarded(hn::Asin(kFloats, a), is_within(a, 1), ::asinf, a)), 1},
      {"Asinh", KERNEL(guarded(hn::Asinh(kFloats, a), is_within(a, 1e18F), ::asinhf, a)), 1},
      {"Atan", KERNEL(guarded(hn::Atan(kFloats, a), is_within(a, FLT_MAX), ::atanf, a)), 1},
      {"Atanh", KERNEL(guarded(hn::Atanh(kFloats, a), is_within(a, 1), ::atanhf, a)), 1},
      {"Ceil", KERNEL(rounded(hn::Ceil(a), ::ceilf, a)), 1},
      {"Cos", KERNEL(cos(a)), 1},
      {"Cosh", KERNEL(cosh(a)), 1},
      {"Div", KERNEL(a / b), 2},
      {"Elu", KERNEL(hn::IfThenElse(a < all(0), b * expm1(hn::Min(a, all(0))), a)), 1, {"alpha"}},
      {"Equal", KERNEL(truth(a == b)), 2},
      {"Erf", KERNEL(erf(a)), 1},
      {"Exp", KERNEL(exp(a)), 1},
      {"Floor", KERNEL(rounded(hn::Floor(a), ::floorf, a)), 1},
      {"Gelu", KERNEL(gelu(a)), 1, {}, "Gelu", "approximate", "none"},
      {"GeluTanh", KERNEL(gelu_by_tanh(a)), 1, {}, "Gelu", "approximate", "tanh"},
      {"Greater", KERNEL(truth(a > b)), 2},
      {"GreaterOrEqual", KERNEL(truth(a >= b)), 2},
      {"HardSigmoid", KERNEL(hard_sigmoid(a, b, c)), 1, {"alpha", "beta"}},
      {"HardSwish", KERNEL(hn::Mul(a, hard_sigmoid(a, all(1.0F / 6), all(0.5F)))), 1},
      {"Identity", kCopy, 1},
      {"IsNaN", KERNEL(truth(hn::IsNaN(a))), 1},
      {"LeakyRelu", kLeaky, 1, {"alpha"}},
      {"Less", KERNEL(truth(a < b)), 2},
      {"LessOrEqual", KERNEL(truth(a <= b)), 2},
      {"Log", KERNEL(log(a)), 1},
      {"Max", KERNEL(max(a, b)), 2},
      {"Min", KERNEL(min(a, b)), 2},
      {"Mul", KERNEL(hn::Mul(a, b)), 2},
      {"Neg", KERNEL(hn::Neg(a)), 1},
      {"Not", KERNEL(all(1) - a), 1},
      {"Or", KERNEL(hn::Max(a, b)), 2},
      {"PRelu", kLeaky, 2},
      {"Pow", KERNEL(pow(a, b)), 2},
      {"Reciprocal", KERNEL(all(1) / a), 1},
      {"Relu", KERNEL(at_least(a, all(0))), 1},
      {"Round", KERNEL(rounded(hn::Round(a), ::nearbyintf, a)), 1},
      {"Sigmoid", KERNEL(sigmoid(a)), 1},
      {"Sign", KERNEL(sign(a)), 1},
      {"Sin", KERNEL(sin(a)), 1},
      {"Sinh", KERNEL(guarded(hn::Sinh(kFloats, a), is_within(a, 88), ::sinhf, a)), 1},
      {"Softplus", KERNEL(softplus(a)), 1},
      {"Sqrt", KERNEL(hn::Sqrt(a)), 1},
      {"Sub", KERNEL(a - b), 2},
      {"Tan", KERNEL(guarded(hn::Sin(kFloats, a) / hn::Cos(kFloats, a), is_within(a, 100), ::tanf, a)), 1},
      {"Tanh", KERNEL(tanh(a)), 1},
      {"ToBFloat16", KERNEL(narrowed<7>(a)), 1, {}, "Cast", "to", "16"},
      {"ToBool", KERNEL(to_bool(a)), 1, {}, "Cast", "to", "9"},
      {"ToDouble", kCopy, 1, {}, "Cast", "to", "11"},
      {"ToFloat", kCopy, 1, {}, "Cast", "to", "1"},
      {"ToHalf", KERNEL(to_half(a)), 1, {}, "Cast", "to", "10"},
      {"ToInt32", kTruncate, 1, {}, "Cast", "to", "6"},
      {"ToInt64", kTruncate, 1, {}, "Cast", "to", "7"},
      {"Where", KERNEL(hn::IfThenElse(a == all(0), c, b)), 3},
      {"Xor", KERNEL(hn::Abs(a - b)), 2},
  };
  return kTable;
}

#undef KERNEL

/// In the order of `kPairedNames`, and then a subtraction the other way round.
template <size_t kWhich>
HWY_INLINE Vector paired(Vector a, Vector b) {
  if constexpr (kWhich == 0) return a + b;
  if constexpr (kWhich == 1) return a * b;
  if constexpr (kWhich == 2) return a - b;
  if constexpr (kWhich == 3) return a / b;
  if constexpr (kWhich == 4) return max(a, b);
  if constexpr (kWhich == 5) return min(a, b);
  return b - a;
}

template <size_t kFirst, size_t kSecond>
struct Pair {
  HWY_ATTR static HWY_INLINE Vector apply(Vector a, Vector b, Vector c) {
    return paired<kSecond>(paired<kFirst>(a, b), c);
  }
};

template <size_t... kIndex>
constexpr auto pair_table(std::index_sequence<kIndex...> /*indices*/) {
  constexpr size_t kCount = kPairedNames.size();
  return std::array{TileOperator{"", &map_tile<Pair<kIndex % kCount, kIndex / kCount>>, 3}...};
}

const TileOperator* pair(size_t first, size_t second) {
  constexpr size_t kCount = kPairedNames.size();
  static constexpr auto kTable = pair_table(std::make_index_sequence<kCount*(kCount + 1)>());
  return &kTable[second * kCount + first];
}

}  // namespace
}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {

std::span<const TileOperator> tile_operators() { return REGRAFT_DISPATCH(operators)(); }

const TileOperator* find_tile_operator(std::string_view name) {
  const std::span<const TileOperator> table = tile_operators();
  const auto found = std::ranges::find(table, name, &TileOperator::name);
  return found != table.end() ? &*found : nullptr;
}

const TileOperator* find_tile_pair(const TileOperator& first, const TileOperator& second, size_t place) {
  const auto index_of = [](const TileOperator& op) {
    return static_cast<size_t>(std::ranges::find(kPairedNames, op.name) - kPairedNames.begin());
  };
  if (std::max(index_of(first), index_of(second)) == kPairedNames.size()) return nullptr;
  const bool is_reversed = place == 1 && second.name != "Add" && second.name != "Mul";
  if (is_reversed && second.name != "Sub") return nullptr;
  return REGRAFT_DISPATCH(pair)(index_of(first), is_reversed ? kPairedNames.size() : index_of(second));
}

}  // namespace regraft::kernels
#endif
