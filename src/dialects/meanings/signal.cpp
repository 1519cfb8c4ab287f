// Fourier transforms, and the operators that make complex numbers or take them apart.

#include <algorithm>
#include <cmath>

#include "dialects/meanings/meanings.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/movement.h"

namespace regraft::meanings {
namespace {

DType complex_of(DType part) {
  if (part == DType::kF32) return DType::kC64;
  return part == DType::kF64 ? DType::kC128 : DType::kUnknown;
}

DType part_of(DType complex) {
  if (complex == DType::kC64) return DType::kF32;
  return complex == DType::kC128 ? DType::kF64 : DType::kUnknown;
}

/// `pairs` has a last axis for the real and the imaginary part.
Tensor from_pairs(const Tensor& pairs, const Extents& extents) {
  if (complex_of(pairs.dtype()) == DType::kUnknown) fail("it cannot take {}", to_string(pairs.dtype()));
  return Tensor::copy_of(complex_of(pairs.dtype()), extents, pairs.bytes());
}

void map_parts(Composer& call, double (*function)(double real, double imaginary)) {
  const DType dtype = part_of(call.dtype(0));
  if (dtype == DType::kUnknown && call.dtype(0) != DType::kUnknown) fail("its operand is not complex");
  call.set(call.make(dtype, call.shape(0), [&](const Extents&) {
    const Tensor pairs = Tensor::copy_of(dtype, {call.tensor(0).size(), 2}, call.tensor(0).bytes());
    return onnx::math::combine_as<double>(onnx::pick_along(pairs, 1, 0), onnx::pick_along(pairs, 1, 1),
                                          [function](double a, double b) { return function(a, b); });
  }));
}

void make_complex(Composer& call) {
  const DType part = onnx::math::common_dtype(call, onnx::math::Domain::kFloat);
  call.set(call.make(complex_of(part), onnx::math::broadcast_shape(call), [&](const Extents& extents) {
    const auto whole = [&](size_t i) { return call.apply("Expand", {call.operand(i), list_of(shape_of(extents))}); };
    return from_pairs(onnx::stack({whole(0).constant, whole(1).constant}, -1), extents);
  }));
}

/// Over the last `axes` axes, which are cut or padded to the given lengths. The last keeps its lower half.
void transform_reals(Composer& call, int64_t axes) {
  onnx::math::require_least_rank(call, 0, axes);
  const Dims lengths = onnx::list_operand(call, 1).value_or(Dims(axes));
  if (std::ssize(lengths) != axes) fail("it needs {} lengths, not {}", axes, lengths.size());
  std::optional<Shape> shape = call.shape(0);
  if (shape) {
    std::copy(lengths.begin(), lengths.end(), shape->end() - axes);
    shape->back() = floor_div(lengths.back(), 2) + min(lengths.back(), 1);
  }
  call.set(call.make(complex_of(call.dtype(0)), shape, [&](const Extents& extents) {
    Facts pairs = call.apply("Unsqueeze", {call.operand(0), list_of({-1})});
    for (int64_t back = 1; back <= axes; ++back) {
      const Facts length = integers_of({lengths.end()[-back]}, {}, DType::kI64);
      const Facts axis = integers_of({std::ssize(extents) - back}, {}, DType::kI64);
      pairs = call.apply("DFT", {pairs, length, axis}, {{"onesided", int64_t{back == 1}}});
    }
    return from_pairs(pairs.constant, extents);
  }));
}

}  // namespace

Meanings signal_meanings() {
  return {
      {"Complex", "", make_complex},
      {"ComplexAbs", "COMPLEX_ABS", [](Composer& call) { map_parts(call, ::hypot); }},
      {"Imag", "IMAG", [](Composer& call) { map_parts(call, [](double /*real*/, double other) { return other; }); }},
      {"Real", "REAL", [](Composer& call) { map_parts(call, [](double real, double /*other*/) { return real; }); }},
      {"RFFT", "", [](Composer& call) { transform_reals(call, 1); }},
      {"RFFT2D", "RFFT2D", [](Composer& call) { transform_reals(call, 2); }},
  };
}

}  // namespace regraft::meanings
