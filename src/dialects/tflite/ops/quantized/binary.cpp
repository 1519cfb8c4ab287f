// Element-wise operators with two operands.

#include <cmath>
#include <functional>

#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/tflite/ops/quantized/families.h"
#include "dialects/tflite/ops/quantized/operands.h"
#include "support/error.h"

namespace regraft::tfl::quantized {
namespace {

struct Pair {
  Encoding a;
  Encoding b;

  explicit Pair(const Evaluation& call) : a(operand_encoding(call, 0)), b(operand_encoding(call, 1)) {
    if (a.dtype != b.dtype) fail("its operands are {} and {}", to_string(a.dtype), to_string(b.dtype));
  }
};

/// Sets the result to `function` of the broadcast operands, less their zero points.
void combine(Evaluation& call, const Pair& pair, FunctionRef<int32_t(int32_t, int32_t)> function) {
  const Tensor &a = call.tensor(0), &b = call.tensor(1);
  const std::vector<int32_t> left = widened(a, pair.a.zero_point), right = widened(b, pair.b.zero_point);
  std::vector<int32_t> result(result_size(call));
  onnx::math::for_each_stretch(call.result_extents(), {a.extents(), b.extents()}, [&](const onnx::math::Stretch& run) {
    for (int64_t i = 0; i < run.length; ++i) {
      result[run.first + i] = function(left[run.index(0, i)], right[run.index(1, i)]);
    }
  });
  set_result(call, result);
}

/// Brings both operands to one scale, which is `unit / 2^shift`.
struct Alignment {
  int shift;
  double unit;
  FixedScale scale_a;
  FixedScale scale_b;

  Alignment(const Pair& pair, int bits, double common)
      : shift(bits),
        unit(common),
        scale_a(fixed_scale(pair.a.scale / unit)),
        scale_b(fixed_scale(pair.b.scale / unit)) {}
  Alignment(const Pair& pair, int bits) : Alignment(pair, bits, 2 * std::max(pair.a.scale, pair.b.scale)) {}

  int64_t a(int32_t value) const { return scaled(value << shift, scale_a); }
  int64_t b(int32_t value) const { return scaled(value << shift, scale_b); }
};

/// An old form of int16 addition, for scales that are powers of two: it only shifts. Returns whether it applies.
bool add_by_shifting(Evaluation& call, const Pair& pair, const Encoding& output, int sign) {
  if (!output.is_wide() || call.int_attribute("pot_scale_int16") == 0) return false;
  const auto a = power_of_two(pair.a.scale), b = power_of_two(pair.b.scale), y = power_of_two(output.scale);
  if (!a || !b || !y) return false;
  if (std::max(*a, *b) != *y || *y - std::min(*a, *b) > 31) {
    fail("of scales that are powers of two, the larger operand's must be the result's");
  }
  const Range range = activation_range(call, output);
  combine(call, pair, [&](int32_t left, int32_t right) {
    return range.clamp(shifted_right(left, *y - *a) + sign * shifted_right(right, *y - *b));
  });
  return true;
}

void add(Evaluation& call, int sign) {
  const Pair pair(call);
  const Encoding output = result_encoding(call, pair.a);
  if (add_by_shifting(call, pair, output, sign)) return;
  const Alignment align(pair, output.is_wide() ? 15 : 20);
  const FixedScale scale = fixed_scale(align.unit / std::ldexp(output.scale, align.shift));
  const Range range = activation_range(call, output);
  combine(call, pair, [&](int32_t a, int32_t b) {
    return range.clamp(int64_t{scaled(static_cast<int32_t>(align.a(a) + sign * align.b(b)), scale)} +
                       output.zero_point);
  });
}

void multiply(Evaluation& call) {
  const Pair pair(call);
  const Encoding output = result_encoding(call, pair.a);
  const FixedScale scale = fixed_scale(pair.a.scale * pair.b.scale / output.scale);
  const Range range = activation_range(call, output);
  combine(call, pair, [&](int32_t a, int32_t b) {
    return range.clamp(int64_t{scaled(static_cast<int32_t>(int64_t{a} * b), scale)} + output.zero_point);
  });
}

void squared_difference(Evaluation& call) {
  const Pair pair(call);
  const Encoding output = result_encoding(call, pair.a);
  const Alignment align(pair, output.is_wide() ? 0 : 7);
  const FixedScale scale = fixed_scale(align.unit * align.unit / std::ldexp(output.scale, 2 * align.shift));
  combine(call, pair, [&](int32_t a, int32_t b) {
    const int64_t difference = align.a(a) - align.b(b);
    return output.range.clamp(int64_t{scaled(static_cast<int32_t>(difference * difference), scale)} +
                              output.zero_point);
  });
}

void prelu(Evaluation& call) {
  const Pair pair(call);
  const Encoding output = result_encoding(call, pair.a);
  const FixedScale positive = fixed_scale(pair.a.scale / output.scale);
  const FixedScale negative = fixed_scale(pair.a.scale * pair.b.scale / output.scale);
  combine(call, pair, [&](int32_t x, int32_t alpha) {
    const int64_t value = x >= 0 ? scaled(x, positive) : scaled(static_cast<int32_t>(int64_t{x} * alpha), negative);
    return output.range.clamp(value + output.zero_point);
  });
}

template <typename Relation>
void compare(Evaluation& call) {
  const Pair pair(call);
  if (pair.a.is_wide()) fail("evaluation of quantized i16 is not implemented");
  const Alignment align(pair, 8, 1);
  combine(call, pair, [&](int32_t a, int32_t b) { return Relation()(align.a(a), align.b(b)) ? 1 : 0; });
}

constexpr NamedKernel kKernels[] = {
    {"ADD", [](Evaluation& call) { add(call, 1); }},
    {"EQUAL", compare<std::equal_to<>>},
    {"GREATER", compare<std::greater<>>},
    {"GREATER_EQUAL", compare<std::greater_equal<>>},
    {"LESS", compare<std::less<>>},
    {"LESS_EQUAL", compare<std::less_equal<>>},
    {"MUL", multiply},
    {"NOT_EQUAL", compare<std::not_equal_to<>>},
    {"PRELU", prelu},
    {"SQUARED_DIFFERENCE", squared_difference},
    {"SUB", [](Evaluation& call) { add(call, -1); }},
};

}  // namespace

std::span<const NamedKernel> binary_kernels() { return kKernels; }

}  // namespace regraft::tfl::quantized
