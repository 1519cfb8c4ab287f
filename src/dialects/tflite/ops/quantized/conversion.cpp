// Operators that change how the same numbers are stored.

#include <cmath>

#include "dialects/tflite/ops/quantized/families.h"
#include "dialects/tflite/ops/quantized/operands.h"
#include "kernels/elementwise.h"
#include "support/error.h"

namespace regraft::tfl::quantized {
namespace {

/// Visits each run of elements that have one scale and zero point.
void for_each_run(const Value& value, const Tensor& tensor,
                  FunctionRef<void(int64_t first, int64_t end, float scale, int64_t zero_point)> visit) {
  const Quantization& quantization = checked_quantization(value, tensor.extents());
  const size_t channels = quantization.scales.size();
  int64_t length = tensor.size();
  for (int64_t axis = 0; channels > 1 && length > 0 && axis <= quantization.axis; ++axis) {
    length /= tensor.extents()[axis];
  }
  for (int64_t first = 0, run = 0; first < tensor.size(); first += length, ++run) {
    visit(first, first + length, quantization.scales[run % channels], quantization.zero_points[run % channels]);
  }
}

void dequantize(Evaluation& call) {
  const Tensor& data = call.tensor(0);
  Tensor result = Tensor::allocate(DType::kF32, data.extents());
  float* reals = result.mutable_values<float>().data();
  if (data.dtype() == DType::kF16) {
    kernels::widen_f16(data.values<uint16_t>().data(), reals, data.size());
  } else {
    const std::vector<int32_t> stored = widened(data);
    for_each_run(*call.node().operand(0), data, [&](int64_t first, int64_t end, double scale, double zero_point) {
      for (int64_t i = first; i < end; ++i) reals[i] = static_cast<float>(scale * (stored[i] - zero_point));
    });
  }
  call.set(0, std::move(result));
}

void requantize(Evaluation& call) {
  const Encoding input = operand_encoding(call, 0), output = result_encoding(call);
  const FixedScale scale = fixed_scale(double{input.scale} / output.scale);
  std::vector<int32_t> values = widened(call.tensor(0), input.zero_point);
  for (int32_t& value : values) value = output.range.clamp(int64_t{scaled(value, scale)} + output.zero_point);
  set_result(call, values);
}

void quantize(Evaluation& call) {
  const Tensor& data = call.tensor(0);
  if (data.dtype() != DType::kF32) return requantize(call);
  const Range range = range_of(call.result_type().dtype);
  const float* reals = data.values<float>().data();
  std::vector<int32_t> stored(data.size());
  for_each_run(*call.node().result(), data, [&](int64_t first, int64_t end, float scale, int64_t zero_point) {
    for (int64_t i = first; i < end; ++i) {
      // Beyond 32 bits the reference kernel is undefined. This saturates, as it does on Arm.
      const double whole = std::round(reals[i] / scale);
      stored[i] = range.clamp_real(whole + static_cast<double>(zero_point));
    }
  });
  set_result(call, stored);
}

/// Only uint8 may change its scale on the way, and does so in float.
std::vector<int32_t> stored_as(const Evaluation& call, size_t operand, const Encoding& output) {
  const Encoding input = operand_encoding(call, operand);
  std::vector<int32_t> values = widened(call.tensor(operand));
  if (input.dtype != output.dtype) fail("operand {} does not have the result's dtype", operand);
  if (input.scale == output.scale && input.zero_point == output.zero_point) return values;
  if (input.dtype != DType::kU8) fail("operand {} does not have the result's scale and zero point", operand);
  const float scale = input.scale * (1 / output.scale), offset = -input.zero_point * scale;
  for (int32_t& value : values) {
    value = output.range.clamp_real(double{std::round(value * scale + offset)} + output.zero_point);
  }
  return values;
}

void concatenate(Evaluation& call) {
  if (call.string_attribute("fused_activation_function") != "NONE") fail("it cannot have a fused activation");
  const Encoding output = result_encoding(call);
  const Extents extents = call.result_extents();
  const int64_t axis = call.int_attribute("axis"), rank = std::ssize(extents);
  if (axis < -rank || axis >= rank) fail("axis {} is out of range", axis);
  std::vector<int32_t> result(result_size(call));
  const int64_t rows = element_count(shape_of(std::span(extents).first(axis < 0 ? axis + rank : axis))).value();
  for (int64_t operand = 0, column = 0; !result.empty() && operand < std::ssize(call.node().operands()); ++operand) {
    const std::vector<int32_t> values = stored_as(call, operand, output);
    const int64_t width = std::ssize(values) / rows, pitch = std::ssize(result) / rows;
    if (column + width > pitch) fail("its operands do not fit its result");
    for (int64_t row = 0; row < rows; ++row) {
      std::copy_n(values.data() + row * width, width, result.data() + row * pitch + column);
    }
    column += width;
  }
  set_result(call, result);
}

constexpr NamedKernel kKernels[] = {{"CONCATENATION", concatenate}, {"DEQUANTIZE", dequantize}, {"QUANTIZE", quantize}};

}  // namespace

std::span<const NamedKernel> conversion_kernels() { return kKernels; }

}  // namespace regraft::tfl::quantized
