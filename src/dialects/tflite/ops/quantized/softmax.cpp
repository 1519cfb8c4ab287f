#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <bit>
#include <cmath>

#include "dialects/tflite/ops/quantized/families.h"
#include "dialects/tflite/ops/quantized/operands.h"
#include "support/error.h"

namespace regraft::tfl::quantized {
namespace {

using Fraction = gemmlowp::FixedPoint<int32_t, 0>;

/// Replaces each element by its distance below the largest of its row, and visits the row.
void for_each_row(std::vector<int32_t>& values, int64_t depth, FunctionRef<void(std::span<int32_t>)> visit) {
  for (size_t first = 0; first < values.size(); first += depth) {
    const std::span row(values.data() + first, depth);
    const int32_t largest = std::ranges::max(row);
    for (int32_t& value : row) value -= largest;
    visit(row);
  }
}

/// The sum of the exponentials has 12 bits before the point.
void softmax_of_bytes(std::vector<int32_t>& values, int64_t depth, double step, const Encoding& output) {
  const std::array<int32_t, 256> powers = kernels::softmax_exponentials(step);
  for_each_row(values, depth, [&](std::span<int32_t> row) {
    int64_t sum = 0;
    for (const int32_t value : row) sum += shifted_right(powers[-value], 12);
    const int zeros = std::countl_zero(static_cast<uint32_t>(sum));
    const int shift = 12 - zeros + 31 - bit_width(output.dtype);
    if (sum > INT32_MAX) fail("its exponentials add up to more than the reference kernel can hold");
    const Fraction inverse = gemmlowp::one_over_one_plus_x_for_x_in_0_1(
        Fraction::FromRaw(static_cast<int32_t>((sum << zeros) - (int64_t{1} << 31))));
    for (int32_t& value : row) {
      const int32_t share = (inverse * Fraction::FromRaw(powers[-value])).raw();
      // From a sum of 512 on, each share rounds to 0, and the reference kernel's shift is undefined.
      value = output.range.clamp((shift > 31 ? 0 : shifted_right(share, shift)) + output.range.lowest);
    }
  });
}

void softmax_of_halves(std::vector<int32_t>& values, int64_t depth, float step, const Encoding& output) {
  const kernels::Segments &exponential = kernels::softmax_exponential(), &reciprocal = kernels::softmax_reciprocal();
  const FixedScale scale = fixed_scale(step / (10.0 / 65535));
  const Range range = output.range;
  for_each_row(values, depth, [&](std::span<int32_t> row) {
    int64_t sum = 0;
    for (int32_t& value : row) sum += value = exponential(range.clamp(int64_t{scaled(value, scale)} + INT16_MAX));
    if (sum > INT32_MAX) fail("its exponentials add up to more than the reference kernel can hold");
    const int zeros = std::countl_zero(static_cast<uint32_t>(sum));
    const int64_t normalized = ((sum << (zeros - 1)) + (1 << 13)) >> 14;
    const FixedScale inverse{reciprocal(range.clamp(normalized - (3 << 15))), 31 - zeros};
    for (int32_t& value : row) {
      value = Range{0, INT16_MAX}.clamp(kernels::rescale(value, inverse, kernels::Rounding::kNatural));
    }
  });
}

void softmax(Evaluation& call) {
  const Encoding input = operand_encoding(call, 0), output = result_encoding(call);
  if (output.dtype != input.dtype && !output.is_wide()) {
    fail("it cannot give {} from {}", to_string(output.dtype), to_string(input.dtype));
  }
  const Tensor& data = call.tensor(0);
  if (data.rank() == 0) fail("its operand is a scalar");
  const auto beta = static_cast<float>(call.float_attribute("beta"));
  if (!std::isfinite(beta) || beta <= 0) fail("its beta is {}", beta);
  std::vector<int32_t> values = widened(data);
  if (input.is_wide()) {
    softmax_of_halves(values, data.extents().back(), input.scale * beta, output);
  } else {
    softmax_of_bytes(values, data.extents().back(), double{input.scale} * beta, output);
  }
  set_result(call, values);
}

constexpr NamedKernel kKernels[] = {{"SOFTMAX", softmax}};

}  // namespace

std::span<const NamedKernel> softmax_kernels() { return kKernels; }

}  // namespace regraft::tfl::quantized
