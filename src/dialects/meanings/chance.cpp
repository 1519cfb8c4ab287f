// Operators that draw random numbers.

#include <cmath>
#include <numbers>
#include <random>

#include "dialects/meanings/meanings.h"
#include "dialects/onnx/ops/math/convert.h"
#include "dialects/onnx/ops/operands.h"

namespace regraft::meanings {
namespace {

/// As a seed it tells nodes apart, and outlasts renaming and conversion, so that results can be compared.
uint32_t draws_before(const Node& node) {
  uint32_t count = 0;
  for (const Node& other : node.graph()) {
    if (&other == &node) break;
    count += other.op().effect == Effect::kRandom ? 1 : 0;
  }
  return count;
}

/// The numbers are the same in every run, and are not TensorFlow's.
void draw(Composer& call, bool is_normal) {
  const DType dtype = call.chosen_dtype({"dtype"}, DType::kF32);
  call.set(call.make(dtype, onnx::list_operand(call, 0), [&](const Extents& extents) {
    if (!is_float(dtype)) fail("it draws floats alone");
    std::mt19937 bits(draws_before(call.node()));
    // With no more digits than the dtype has from 1 to 2, so that neither the number nor its sum with 1 rounds up.
    const int digits = bit_width(dtype) < 32 ? 7 : 23;
    const auto uniform = [&] { return std::ldexp(bits() >> (32 - digits), -digits); };
    onnx::math::RealBuffer numbers(extents);
    for (int64_t i = 0; i < numbers.size(); ++i) {
      const double first = uniform();
      numbers[i] = is_normal ? std::sqrt(-2 * std::log1p(-first)) * std::cos(2 * std::numbers::pi * uniform()) : first;
    }
    return numbers.tensor();
  }));
}

void infer_drawn(Composer& call) {
  call.set_tensor(0, call.chosen_dtype({"dtype", "Tout"}, DType::kUnknown), onnx::list_operand(call, 0));
}

}  // namespace

Meanings chance_meanings() {
  return {
      {"RandomStandardNormal", "RANDOM_STANDARD_NORMAL", [](Composer& call) { draw(call, true); }},
      {"RandomUniform", "RANDOM_UNIFORM", [](Composer& call) { draw(call, false); }},
      inferred("RandomUniformInt TruncatedNormal", "", infer_drawn),
  };
}

}  // namespace regraft::meanings
