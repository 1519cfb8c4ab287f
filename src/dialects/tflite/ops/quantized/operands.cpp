#include "dialects/tflite/ops/quantized/operands.h"

#include <cmath>
#include <limits>

#include "support/error.h"
#include "support/text.h"

namespace regraft::tfl::quantized {
namespace {

template <typename T>
constexpr Range kRangeOf{std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};

const Quantization& quantization_of(const Value& value) {
  const Quantization* quantization = value.type.quantization.get();
  if (quantization == nullptr || quantization->scales.empty()) fail("'{}' has no scale", printable(value.name));
  if (quantization->zero_points.size() != quantization->scales.size()) {
    fail("'{}' does not have a zero point for each scale", printable(value.name));
  }
  return *quantization;
}

Encoding encoding_of(const Value& value, DType dtype) {
  const Quantization& quantization = quantization_of(value);
  if (quantization.scales.size() > 1) fail("'{}' must have one scale", printable(value.name));
  const float scale = quantization.scales[0];
  const int64_t zero_point = quantization.zero_points[0];
  const Range range = range_of(dtype);
  if (!std::isfinite(scale) || scale <= 0) fail("'{}' has the scale {}", printable(value.name), scale);
  if (range.clamp(zero_point) != zero_point) fail("'{}' has the zero point {}", printable(value.name), zero_point);
  return {dtype, scale, static_cast<int32_t>(zero_point), range};
}

template <typename T>
void widen(const Tensor& tensor, int32_t zero_point, int32_t* target) {
  for (const T value : tensor.values<T>()) *target++ = static_cast<int32_t>(int64_t{value} - zero_point);
}

template <typename T>
void narrow(std::span<const int32_t> values, Tensor& result) {
  std::ranges::transform(values, result.mutable_values<T>().begin(), [](int32_t x) { return static_cast<T>(x); });
}

}  // namespace

Range range_of(DType dtype) {
  switch (dtype) {
    case DType::kI8: return kRangeOf<int8_t>;
    case DType::kU8: return kRangeOf<uint8_t>;
    case DType::kI16: return kRangeOf<int16_t>;
    case DType::kI32: return kRangeOf<int32_t>;
    default: fail("evaluation of quantized {} is not implemented", to_string(dtype));
  }
}

Encoding operand_encoding(const Evaluation& call, size_t index) {
  const DType dtype = call.tensor(index).dtype();
  if (dtype == DType::kI32) fail("evaluation of quantized i32 is not implemented");
  return encoding_of(*call.node().operand(index), dtype);
}

Encoding result_encoding(const Evaluation& call) {
  if (!call.has_result(0)) fail("its result is missing");
  return encoding_of(*call.node().result(), call.result_type().dtype);
}

Encoding result_encoding(const Evaluation& call, const Encoding& input) {
  const Encoding result = result_encoding(call);
  if (result.dtype != input.dtype) {
    fail("evaluation from {} to {} is not implemented", to_string(input.dtype), to_string(result.dtype));
  }
  return result;
}

const Quantization& checked_quantization(const Value& value, const Extents& extents) {
  const Quantization& quantization = quantization_of(value);
  const int64_t count = std::ssize(quantization.scales), axis = quantization.axis;
  if (count > 1 && (axis < 0 || axis >= std::ssize(extents) || extents[axis] != count)) {
    fail("the {} scales of '{}' do not fit its axis {}", count, printable(value.name), axis);
  }
  return quantization;
}

Range range_between(const Encoding& encoding, float lowest, float highest) {
  const auto stored = [&](float real) {
    return encoding.range.clamp_real(double{std::round(real / encoding.scale)} + encoding.zero_point);
  };
  return {stored(lowest), stored(highest)};
}

Range activation_range(const Evaluation& call, const Encoding& result) {
  const std::string activation = call.string_attribute("fused_activation_function");
  if (activation == "NONE") return result.range;
  if (activation == "RELU") return range_between(result, 0, INFINITY);
  if (activation == "RELU6") return range_between(result, 0, 6);
  if (activation == "RELU_N1_TO_1") return range_between(result, -1, 1);
  fail("evaluation of the fused activation {} is not implemented", printable(activation));
}

std::vector<int32_t> widened(const Tensor& tensor, int32_t zero_point) {
  std::vector<int32_t> values(tensor.size());
  switch (tensor.dtype()) {
    case DType::kI8: widen<int8_t>(tensor, zero_point, values.data()); break;
    case DType::kU8: widen<uint8_t>(tensor, zero_point, values.data()); break;
    case DType::kI16: widen<int16_t>(tensor, zero_point, values.data()); break;
    case DType::kI32: widen<int32_t>(tensor, zero_point, values.data()); break;
    default: fail("evaluation of quantized {} is not implemented", to_string(tensor.dtype()));
  }
  return values;
}

void set_result(Evaluation& call, std::span<const int32_t> values) {
  Tensor& result = call.allocate();
  if (result.size() != std::ssize(values)) fail("its result does not have {} elements", values.size());
  switch (bit_width(result.dtype())) {
    case 8: return narrow<uint8_t>(values, result);
    case 16: return narrow<uint16_t>(values, result);
    case 32: return narrow<uint32_t>(values, result);
    default: fail("evaluation to {} is not implemented", to_string(result.dtype()));
  }
}

int64_t result_size(const Evaluation& call) {
  return Tensor::splat(Tensor::scalar(DType::kI8, 0), call.result_extents()).size();
}

}  // namespace regraft::tfl::quantized
