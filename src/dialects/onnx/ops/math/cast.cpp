#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/convert.h"
#include "dialects/onnx/ops/math/elements.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx::math {
namespace {

/// The elements of a small float constant, where they are whole numbers. Exporters write integers so.
std::optional<std::vector<Dim>> whole_numbers(const Tensor& constant) {
  if (!constant || constant.size() > Facts::kMostElements) return std::nullopt;
  std::vector<Dim> elements(constant.size());
  for (int64_t i = 0; i < constant.size(); ++i) {
    const double value = constant.number(i);
    if (value == std::trunc(value) && std::fabs(value) < kExactIntegers) elements[i] = static_cast<int64_t>(value);
  }
  return elements;
}

void infer_cast_to(Inference& call, DType dtype) {
  call.set_tensor(0, dtype, call.shape(0));
  if (!is_integer(dtype) && dtype != DType::kBool) return;
  std::optional<std::vector<Dim>> elements =
      is_float(call.dtype(0)) ? whole_numbers(call.operand(0).constant) : known_elements(call, 0);
  if (!elements) return;
  if (dtype == DType::kBool) {
    for (Dim& element : *elements) element = element_of(truth_of(element));
  }
  call.set_elements(0, *std::move(elements));
}

void infer_cast(Inference& call) { infer_cast_to(call, dtype_attribute(call, "to")); }
void infer_cast_like(Inference& call) { infer_cast_to(call, call.dtype(1)); }

Tensor cast_to_exponents(const Reals& values, const std::string& rounding, bool saturate) {
  constexpr int kBias = 127;
  constexpr uint64_t kNan = 255;
  if (rounding != "up" && rounding != "down" && rounding != "nearest") fail("'{}' is no rounding", printable(rounding));
  const auto encode = [&](double value) -> uint64_t {
    if (std::isnan(value)) return kNan;
    if (std::signbit(value)) fail("the conversion of {} to f8e8m0 is undefined", value);
    const double held = std::clamp(value, std::ldexp(1.0, -kBias), std::ldexp(1.0, kBias));
    if (held != value && !saturate) return kNan;
    const int exponent = std::ilogb(held);
    const double significand = std::ldexp(held, -exponent);
    const bool raised = rounding == "up" ? significand > 1 : rounding == "nearest" && significand >= 1.5;
    return exponent + kBias + (raised ? 1 : 0);
  };
  Tensor result = Tensor::allocate(DType::kF8E8M0, values.extents());
  for (int64_t i = 0; i < values.size(); ++i) result.set_code(i, encode(values[i]));
  return result;
}

/// Before version 24 the standard turns an infinity into NaN here, and runtimes do not all follow it.
void refuse_infinities(const Reals& values, DType dtype) {
  for (int64_t i = 0; i < values.size(); ++i) {
    if (std::isinf(values[i])) fail("runtimes differ on what an infinity is in {}", to_string(dtype));
  }
}

void evaluate_cast(Evaluation& call) {
  const Tensor& x = call.tensor(0);
  const DType dtype = call.result_type().dtype;
  if (dtype == x.dtype() || !is_float(dtype) || bit_width(dtype) != 8) return call.set(0, convert(x, dtype));
  const bool saturate = call.int_attribute("saturate") != 0;
  if (dtype == DType::kF8E8M0) {
    return call.set(0, cast_to_exponents(Reals(x), call.string_attribute("round_mode"), saturate));
  }
  if (saturate && call.version() < 24 && minifloat_of(dtype)->specials == Minifloat::Specials::kNanNegativeZero) {
    refuse_infinities(Reals(x), dtype);
  }
  call.set(0, convert(x, dtype, saturate));
}

void infer_bit_cast(Inference& call) {
  const DType from = call.dtype(0);
  const DType to = dtype_attribute(call, "to");
  if (bit_width(to) == 0 || (from != DType::kUnknown && bit_width(from) != bit_width(to))) {
    fail("the bits of {} cannot be read as {}", to_string(from), to_string(to));
  }
  call.set_tensor(0, to, call.shape(0));
}

void evaluate_bit_cast(Evaluation& call) {
  const Tensor& input = call.tensor(0);
  const DType to = call.result_type().dtype;
  if (to == DType::kBool && std::ranges::any_of(input.bytes(), [](std::byte byte) { return byte > std::byte{1}; })) {
    fail("an element is neither true nor false");
  }
  call.set(0, Tensor::copy_of(to, input.extents(), input.bytes()));
}

}  // namespace

Table cast_operators() {
  return {
      {"BitCast", infer_bit_cast, evaluate_bit_cast, Op::kElementwise},
      // Total between floats of 16 bits or more.
      {"Cast", infer_cast, evaluate_cast, Op::kElementwise | Op::kTotal},
      {"CastLike", infer_cast_like, evaluate_cast},
  };
}

}  // namespace regraft::onnx::math
