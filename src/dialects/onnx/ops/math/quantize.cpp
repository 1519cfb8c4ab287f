#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/axes.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/conv.h"
#include "dialects/onnx/ops/math/matmul.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"

// All scaling is in float32, as in runtimes: another precision would round some values to the next step.

namespace regraft::onnx::math {
namespace {

using kernels::Arithmetic;

Tensor floats(const Tensor& x) { return convert(x, DType::kF32); }

/// Rounds values that have been scaled, shifts them by the zero point and saturates them.
Tensor quantize(const Tensor& scaled, const Tensor& zero_point, DType dtype, bool saturate = true) {
  if (is_float(dtype)) {
    const auto shift = [](double value, double zero) { return zero == 0 ? value : value + zero; };
    return convert(combine_as<double>(scaled, zero_point, shift), dtype, saturate);
  }
  const auto shift = [range = integer_range(dtype)](double value, double zero) {
    return std::clamp(std::nearbyint(value) + zero, range.first, range.second);
  };
  return convert(combine_as<double>(scaled, zero_point, shift), dtype);
}

/// The dtype that the attribute names, where 0 stands for `otherwise`.
DType dtype_or(const Call& call, std::string_view attribute, DType otherwise) {
  return call.has_attribute(attribute) && call.int_attribute(attribute) != 0 ? dtype_attribute(call, attribute)
                                                                             : otherwise;
}

/// Operands 1 and 2 each hold one value, one for each slice along the axis, or one for each block.
void require_granularity(const Inference& call) {
  const std::optional<Shape>& shape = call.shape(0);
  for (const size_t operand : {1, 2}) {
    const std::optional<Extents> own = call.has_operand(operand) ? call.type(operand).extents() : std::nullopt;
    if (!shape || !own || element_count(shape_of(*own)).is(1)) continue;
    const size_t axis = normalize_axis(call.int_attribute("axis"), shape->size());
    const int64_t block = call.int_attribute("block_size");
    if (block < 0 || block > Dim::kLargestSymbol) fail("{} is no size of a block", block);
    Shape expected = block == 0 ? Shape{(*shape)[axis]} : *shape;
    if (block > 0) expected[axis] = ceil_div(expected[axis], block);
    require_shape(call, operand, expected);
  }
}

/// Such an operand as floats that broadcast to operand 0; zero if it is absent.
Tensor spread(const Evaluation& call, size_t operand) {
  if (!call.has_operand(operand)) return Tensor::scalar(DType::kF32, 0);
  const Tensor values = floats(call.tensor(operand));
  if (values.size() == 1) return values.reshaped({});
  const Extents& extents = call.tensor(0).extents();
  const size_t axis = normalize_axis(call.int_attribute("axis"), extents.size());
  const int64_t block = call.int_attribute("block_size");
  if (block == 0) return along_axis(values, axis, extents.size());
  Tensor result = Tensor::allocate(DType::kF32, extents);
  const std::span<const float> source = values.values<float>();
  const std::span<float> target = result.mutable_values<float>();
  for_each_lane(extents, axis, axis + 1, [&](const Lane& lane) {
    const int64_t first = lane.number / lane.stride * lane.stride * values.extents()[axis] + lane.number % lane.stride;
    for (int64_t i = 0; i < lane.length; ++i) target[lane[i]] = source[first + i / block * lane.stride];
  });
  return result;
}

void infer_quantize(Inference& call) {
  common_dtype(call, {0}, Domain::kNumber);
  require_granularity(call);
  const DType dtype = dtype_or(call, "output_dtype", call.has_operand(2) ? call.dtype(2) : DType::kU8);
  if (bit_width(dtype) > 32) fail("nothing quantizes to {}", to_string(dtype));
  call.set_tensor(0, dtype, call.shape(0));
}

void evaluate_quantize(Evaluation& call) {
  const DType precision = dtype_or(call, "precision", DType::kF32);
  const Tensor scaled =
      arithmetic(Arithmetic::kDiv, convert(call.tensor(0), precision), convert(spread(call, 1), precision));
  call.set(0, quantize(convert(scaled, precision), spread(call, 2), call.result_type().dtype,
                       call.int_attribute("saturate") != 0));
}

void infer_dequantize(Inference& call) {
  common_dtype(call, {0, 2}, Domain::kNumber);
  require_granularity(call);
  call.set_tensor(0, dtype_or(call, "output_dtype", call.dtype(1)), call.shape(0));
}

void evaluate_dequantize(Evaluation& call) {
  const Tensor steps = arithmetic(Arithmetic::kSub, floats(call.tensor(0)), spread(call, 2));
  set_converted(call, 0, arithmetic(Arithmetic::kMul, steps, spread(call, 1)));
}

void infer_dynamic_quantize(Inference& call) {
  common_dtype(call, Domain::kFloat);
  call.set_tensor(0, DType::kU8, call.shape(0));
  call.set_tensor(1, DType::kF32, Shape());
  call.set_tensor(2, DType::kU8, Shape());
}

void evaluate_dynamic_quantize(Evaluation& call) {
  const Tensor x = floats(call.tensor(0));
  float least = 0;
  float greatest = 0;
  for (const float value : x.values<float>()) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  const float step = greatest == least ? 1 : (greatest - least) / 255;
  const Tensor scale = Tensor::scalar(DType::kF32, step);
  const Tensor zero_point = quantize(Tensor::scalar(DType::kF32, -least / step), zeros(DType::kU8, {}), DType::kU8);
  call.set(0, quantize(arithmetic(Arithmetic::kDiv, x, scale), zero_point, DType::kU8));
  call.set(1, scale);
  call.set(2, zero_point);
}

/// Where a product of integers finds its operands. The left one is operand 0.
struct Layout {
  size_t right;
  size_t left_zero;
  size_t right_zero;
};
constexpr Layout kInteger{1, 2, 3};
constexpr Layout kLinear{3, 2, 5};
constexpr size_t kLeftScale = 1;
constexpr size_t kRightScale = 4;
constexpr size_t kResultScale = 6;
constexpr size_t kResultZero = 7;
constexpr size_t kBias = 8;

/// Shapes a scale or a zero point so that it broadcasts to its operand.
using Placement = FunctionRef<Tensor(const Tensor&)>;

Tensor as_scalar(const Tensor& values) { return values.reshaped({}); }
Tensor per_column(const Tensor& values) { return values.size() == 1 ? as_scalar(values) : values; }
Tensor per_row(const Tensor& values) {
  return values.rank() == 1 && values.size() != 1 ? along_axis(values, 0, 2) : per_column(values);
}

Tensor centered(const Evaluation& call, size_t operand, size_t zero_point, Placement place) {
  const Tensor& x = call.tensor(operand);
  if (!call.has_operand(zero_point)) return x;
  return arithmetic(Arithmetic::kSub, x, place(call.tensor(zero_point))).reshaped(x.extents());
}

void requantize(Evaluation& call, const Tensor& sums, Placement place_left, Placement place_right) {
  const Tensor step =
      arithmetic(Arithmetic::kMul, place_left(call.tensor(kLeftScale)), place_right(call.tensor(kRightScale)));
  const Tensor factor = arithmetic(Arithmetic::kDiv, step, as_scalar(call.tensor(kResultScale)));
  const Tensor scaled = arithmetic(Arithmetic::kMul, floats(sums), factor);
  set_converted(call, 0, quantize(scaled, as_scalar(call.tensor(kResultZero)), call.result_type().dtype));
}

template <const Layout& kLayout>
DType product_dtype(const Inference& call) {
  const Domain domain = &kLayout == &kInteger ? Domain::kByte : Domain::kNumber;
  common_dtype(call, {0, kLayout.left_zero}, domain);
  common_dtype(call, {kLayout.right, kLayout.right_zero}, domain);
  if (&kLayout == &kInteger) return DType::kI32;
  common_dtype(call, {kLeftScale, kRightScale, kResultScale}, Domain::kFloat);
  if (bit_width(call.dtype(kResultZero)) > 8) fail("the result must have 8 bits");
  return call.dtype(kResultZero);
}

template <const Layout& kLayout>
void infer_quantized_matmul(Inference& call) {
  call.set_tensor(0, product_dtype<kLayout>(call), matmul_shape(call.shape(0), call.shape(kLayout.right)));
}

template <const Layout& kLayout>
void infer_quantized_conv(Inference& call) {
  require_single(call, kLayout.left_zero);
  call.set_tensor(0, product_dtype<kLayout>(call), conv_shape(call, kLayout.right, kBias));
}

Tensor centered_matmul(const Evaluation& call, Layout layout) {
  return matmul(centered(call, 0, layout.left_zero, &per_row),
                centered(call, layout.right, layout.right_zero, &per_column));
}

Tensor centered_conv(const Evaluation& call, Layout layout) {
  const auto per_filter = [&](const Tensor& values) { return along_axis(values, 0, call.tensor(0).rank()); };
  return convolve(call, centered(call, 0, layout.left_zero, &as_scalar),
                  centered(call, layout.right, layout.right_zero, per_filter), call.result_extents());
}

void evaluate_matmul_integer(Evaluation& call) { set_converted(call, 0, centered_matmul(call, kInteger)); }
void evaluate_conv_integer(Evaluation& call) { set_converted(call, 0, centered_conv(call, kInteger)); }
void evaluate_linear_matmul(Evaluation& call) {
  requantize(call, centered_matmul(call, kLinear), &per_row, &per_column);
}

void evaluate_linear_conv(Evaluation& call) {
  const auto per_channel = [&](const Tensor& values) { return along_axis(values, 1, call.tensor(0).rank()); };
  Tensor sums = centered_conv(call, kLinear);
  if (call.has_operand(kBias)) sums = arithmetic(Arithmetic::kAdd, sums, per_channel(call.tensor(kBias)));
  requantize(call, sums, &as_scalar, per_channel);
}

}  // namespace

Table quantize_operators() {
  return {
      {"ConvInteger", infer_quantized_conv<kInteger>, evaluate_conv_integer},
      {"DequantizeLinear", infer_dequantize, evaluate_dequantize, Op::kQuantizes},
      {"DynamicQuantizeLinear", infer_dynamic_quantize, evaluate_dynamic_quantize, Op::kQuantizes},
      {"MatMulInteger", infer_quantized_matmul<kInteger>, evaluate_matmul_integer},
      {"QLinearConv", infer_quantized_conv<kLinear>, evaluate_linear_conv},
      {"QLinearMatMul", infer_quantized_matmul<kLinear>, evaluate_linear_matmul},
      {"QuantizeLinear", infer_quantize, evaluate_quantize, Op::kQuantizes},
  };
}

}  // namespace regraft::onnx::math
