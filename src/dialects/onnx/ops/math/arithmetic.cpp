#include <cmath>
#include <limits>

#include "dialects/onnx/ops/math/activations.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/elements.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"

namespace regraft::onnx::math {
namespace {

using kernels::Arithmetic;

Dim sum(Dim a, Dim b) { return a + b; }
Dim difference(Dim a, Dim b) { return a - b; }
Dim product(Dim a, Dim b) { return a * b; }

/// Rounds towards zero, which takes knowing the signs.
Dim quotient(Dim a, Dim b) {
  if (const Dim exact = exact_div(a, b); !exact.is_unknown()) return exact;
  if (b.highest() < 0) return quotient(a, b * -1) * -1;
  if (b.lowest() < 0) return {};
  if (a.lowest() >= 0) return floor_div(a, b);
  if (a.highest() <= 0) return floor_div(a * -1, b) * -1;
  return a.lowest() > -b.lowest() ? floor_div(max(a, 0), b) : Dim();
}

Dim truncated_remainder(Dim a, Dim b) { return a - b * quotient(a, b); }

template <Domain kDomain>
void infer_broadcast(Inference& call) {
  call.set_tensor(0, common_dtype(call, kDomain), broadcast_shape(call));
}

template <Dim (*kFunction)(Dim, Dim)>
void infer_arithmetic(Inference& call) {
  infer_broadcast<Domain::kNumber>(call);
  infer_elements_pairwise(call, kFunction);
}

Tensor accumulate(const Evaluation& call, Arithmetic operation) {
  Tensor result = call.tensor(0);
  for (size_t i = 1; i < call.operand_count(); ++i) result = arithmetic(operation, result, call.tensor(i));
  return result;
}

template <Arithmetic kOperation>
void evaluate_arithmetic(Evaluation& call) {
  set_converted(call, 0, accumulate(call, kOperation));
}

void evaluate_mean(Evaluation& call) {
  const Tensor count = Tensor::scalar(DType::kF64, static_cast<double>(call.operand_count()));
  set_converted(call, 0, arithmetic(Arithmetic::kDiv, accumulate(call, Arithmetic::kAdd), count));
}

/// A NaN on either side wins.
template <bool kGreatest>
void evaluate_extreme(Evaluation& call) {
  const auto pick = [](auto a, auto b) { return std::isnan(a) || (kGreatest ? a > b : a < b) ? a : b; };
  Tensor result = call.tensor(0);
  for (size_t i = 1; i < call.operand_count(); ++i) result = combine(result, call.tensor(i), pick);
  set_converted(call, 0, result);
}

bool truncates(const Call& call) {
  const int64_t fmod = call.int_attribute("fmod");
  if (fmod != 0 && fmod != 1) fail("the attribute 'fmod' must be 0 or 1");
  return fmod == 1;
}

void infer_mod(Inference& call) {
  infer_broadcast<Domain::kNumber>(call);
  if (is_float(call.dtype(0)) && call.version() < 28 && !truncates(call)) fail("floats need fmod = 1");
  infer_elements_pairwise(call, truncates(call) ? truncated_remainder : floor_mod);
}

void evaluate_mod(Evaluation& call) {
  const bool floors = !truncates(call);
  const DType dtype = call.tensor(0).dtype();
  const auto remainder = [=]<typename T>(T a, T b) -> T {
    if constexpr (std::is_floating_point_v<T>) {
      const T rest = std::fmod(a, b);
      if (floors && rest == 0) return std::copysign(0.0, b);
      return floors && (rest < 0) != (b < 0) ? rest + b : rest;
    } else {
      require_divisible(a, b, dtype);
      const T rest = a % b;
      return floors && rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
    }
  };
  set_converted(call, 0, combine(call.tensor(0), call.tensor(1), remainder));
}

void infer_pow(Inference& call) {
  common_dtype(call, {1}, Domain::kNumber);
  call.set_tensor(0, common_dtype(call, {0}, Domain::kNumber), broadcast_shape(call));
}

void evaluate_pow(Evaluation& call) {
  const bool integral = is_integer(call.tensor(0).dtype());
  const auto power = [integral](double base, double exponent) {
    const double result = exponent == 2 ? base * base : std::pow(base, exponent);
    // ONNX Runtime computes these in doubles too, and loses digits.
    if (integral && std::fabs(result) >= kExactIntegers) fail("{} to the power of {} is too large", base, exponent);
    return result;
  };
  set_converted(call, 0, combine_as<double>(call.tensor(0), call.tensor(1), power));
}

void infer_prelu(Inference& call) {
  // The slope should not enlarge the input, but ONNX Runtime lets it.
  if (call.before_evaluation()) require_broadcasts_to(call, 1, call.shape(0));
  infer_broadcast<Domain::kNumber>(call);
}

void evaluate_prelu(Evaluation& call) {
  const auto leak = []<typename T>(T x, T slope) -> T {
    if constexpr (std::is_floating_point_v<T>) {
      return leaky_relu(x, slope);
    } else {
      return x > 0 ? x : static_cast<uint64_t>(x) * static_cast<uint64_t>(slope);
    }
  };
  set_converted(call, 0, combine(call.tensor(0), call.tensor(1), leak));
}

void infer_clip(Inference& call) {
  require_single(call, 1);
  require_single(call, 2);
  call.set_tensor(0, common_dtype(call, Domain::kNumber), call.shape(0));
  infer_elements(call, [&call](std::span<const Dim> x) {
    const Dim raised = call.has_operand(1) ? max(x[0], x[1]) : x[0];
    return call.has_operand(2) ? min(raised, x[2]) : raised;
  });
}

double largest_finite(DType dtype) {
  if (const Minifloat* format = minifloat_of(dtype)) return format->decode(format->encode(HUGE_VAL, true));
  return dtype == DType::kF64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
}

/// An omitted bound is the type's last finite value, so it clips an infinity. A NaN bound clips nothing.
void evaluate_clip(Evaluation& call) {
  Tensor result = call.tensor(0);
  const DType dtype = result.dtype();
  for (const size_t operand : {1, 2}) {
    const bool lower = operand == 1;
    if (!call.has_operand(operand) && !is_float(dtype)) continue;
    const Tensor bound = call.has_operand(operand)
                             ? call.tensor(operand)
                             : Tensor::scalar(DType::kF64, lower ? -largest_finite(dtype) : largest_finite(dtype));
    result = combine(result, bound, [lower](auto x, auto end) { return lower ? std::max(x, end) : std::min(x, end); });
  }
  set_converted(call, 0, result);
}

}  // namespace

Table arithmetic_operators() {
  Table table = {
      {"Add", infer_arithmetic<sum>, evaluate_arithmetic<Arithmetic::kAdd>, Op::kTotal | Op::kCommutative},
      {"Clip", infer_clip, evaluate_clip},
      {"Div", infer_arithmetic<quotient>, evaluate_arithmetic<Arithmetic::kDiv>, Op::kTotal},
      {"Max", infer_arithmetic<max>, evaluate_extreme<true>, Op::kCommutative},
      {"Mean", infer_broadcast<Domain::kFloat>, evaluate_mean, Op::kCommutative},
      {"Min", infer_arithmetic<min>, evaluate_extreme<false>, Op::kCommutative},
      {"Mod", infer_mod, evaluate_mod},
      {"Mul", infer_arithmetic<product>, evaluate_arithmetic<Arithmetic::kMul>,
       Op::kTotal | Op::kCommutative | Op::kMultiplies},
      {"PRelu", infer_prelu, evaluate_prelu},
      {"Pow", infer_pow, evaluate_pow},
      {"Sub", infer_arithmetic<difference>, evaluate_arithmetic<Arithmetic::kSub>, Op::kTotal},
      {"Sum", infer_broadcast<Domain::kFloat>, evaluate_arithmetic<Arithmetic::kAdd>, Op::kCommutative},
  };
  for (Semantics& entry : table) entry.traits |= Op::kElementwise;
  return table;
}

}  // namespace regraft::onnx::math
