// Pools, means and interpolation.

#include <bit>
#include <cmath>

#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/tflite/ops/quantized/families.h"
#include "dialects/tflite/ops/quantized/operands.h"
#include "dialects/tflite/ops/quantized/sliding.h"
#include "support/error.h"

namespace regraft::tfl::quantized {
namespace {

/// `dividend / divisor` with ties away from zero.
int64_t rounded_quotient(int64_t dividend, int64_t divisor) {
  return (dividend + (dividend > 0 ? divisor / 2 : -(divisor / 2))) / divisor;
}

void require_same_planes(const Extents& in, const Extents& out) {
  if (in[0] != out[0] || in[3] != out[3]) fail("its result does not have the batch and channels of its operand");
}

/// Pools work on the stored numbers, whatever the two scales are.
void pool(Evaluation& call, bool averages) {
  const Range range = activation_range(call, result_encoding(call, operand_encoding(call, 0)));
  const Extents in = image_extents(call.tensor(0).extents()), out = image_extents(call.result_extents());
  require_same_planes(in, out);
  const Window window =
      window_of(call, in, call.int_attribute("filter_height"), call.int_attribute("filter_width"), false);
  const std::vector<int32_t> data = widened(call.tensor(0));
  const int64_t channels = in[3];
  std::vector<int64_t> totals(channels);
  std::vector<int32_t> result(result_size(call));
  for (int64_t place = 0; place * channels < std::ssize(result); ++place) {
    const int32_t* image = data.data() + place / (out[1] * out[2]) * in[1] * in[2] * channels;
    std::ranges::fill(totals, averages ? 0 : INT64_MIN);
    int64_t count = 0;
    window.for_each_tap(place / out[2] % out[1], place % out[2], [&](int64_t, int64_t pixel) {
      ++count;
      for (int64_t c = 0; c < channels; ++c) {
        const int64_t value = image[pixel * channels + c];
        totals[c] = averages ? totals[c] + value : std::max(totals[c], value);
      }
    });
    if (count == 0) fail("a window lies outside its operand");
    for (int64_t c = 0; c < channels; ++c) {
      result[place * channels + c] = range.clamp(averages ? rounded_quotient(totals[c], count) : totals[c]);
    }
  }
  set_result(call, result);
}

/// `scale / count`, without a multiplier of more than 31 bits.
FixedScale divided(FixedScale scale, int64_t count) {
  const int bits = std::min({static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) - 1, 32, 62 - scale.shift});
  return {(scale.multiplier << bits) / count, scale.shift + bits};
}

void sum(Evaluation& call, bool averages) {
  const Encoding input = operand_encoding(call, 0), output = result_encoding(call, input);
  const Tensor& data = call.tensor(0);
  if (data.size() == 0) fail("evaluation of an empty quantized operand is not implemented");
  Extents kept = data.extents();
  for (const int64_t axis : data.rank() > 0 ? call.tensor(1).integers() : std::vector<int64_t>()) {
    if (axis < -data.rank() || axis >= data.rank()) fail("axis {} is out of range", axis);
    kept[axis < 0 ? axis + data.rank() : axis] = 1;
  }
  const std::vector<int32_t> values = widened(data, input.zero_point);
  std::vector<int64_t> sums(element_count(shape_of(kept)).value());
  onnx::math::for_each_stretch(data.extents(), {kept}, [&](const onnx::math::Stretch& run) {
    for (int64_t i = 0; i < run.length; ++i) sums[run.index(0, i)] += values[run.first + i];
  });
  const int64_t count = averages ? data.size() / std::ssize(sums) : 1;
  const FixedScale scale = divided(fixed_scale(double{input.scale} / output.scale), count);
  std::vector<int32_t> result(sums.size());
  std::ranges::transform(sums, result.begin(), [&](int64_t total) {
    return output.range.clamp(int64_t{scaled(static_cast<int32_t>(total), scale)} + output.zero_point);
  });
  set_result(call, result);
}

/// A place of the result, between two of the operand's.
template <typename Weight>
struct Between {
  int64_t low;
  int64_t high;
  Weight along;
};

struct Stretching {
  int64_t from;
  int64_t to;
  bool aligns_corners;
  bool centers;

  int64_t span(int64_t size) const { return aligns_corners && to > 1 ? size - 1 : size; }
  int64_t inside(int64_t place) const { return std::clamp<int64_t>(place, 0, from - 1); }

  /// In units of 2^-10.
  Between<int64_t> fixed(int64_t place) const {
    const int64_t step = (1024 * span(from) + span(to) / 2) / span(to);
    const int64_t position = place * step + (centers ? step / 2 - 512 : 0);
    const int64_t low = inside(position / 1024);
    return {low, inside((position + 1023) / 1024), position - 1024 * low};
  }

  Between<float> real(int64_t place) const {
    const float step = static_cast<float>(span(from)) / span(to);
    const float position = centers ? std::fma(place + 0.5F, step, -0.5F) : place * step;
    const int64_t low = inside(static_cast<int64_t>(std::floor(position)));
    return {low, inside(static_cast<int64_t>(std::ceil(position))), position - low};
  }
};

/// Whether the reference kernel fuses these in float is up to its compiler. conda-forge's build does.
float multiply_add(float a, float b, float c) { return std::fma(a, b, c); }
int64_t multiply_add(int64_t a, int64_t b, int64_t c) { return a * b + c; }

/// Appends one pixel. `one` is the weight of a whole step.
template <typename Weight, typename Round>
void interpolate(const int32_t* image, const Extents& in, Between<Weight> y, Between<Weight> x, Weight one,
                 const Round& round, std::vector<int32_t>& result) {
  const Weight up = one - y.along, left = one - x.along;
  for (int64_t c = 0; c < in[3]; ++c) {
    const auto at = [&](int64_t row, int64_t column) { return image[(row * in[2] + column) * in[3] + c]; };
    Weight sum = multiply_add(at(y.low, x.low) * up, left, at(y.high, x.low) * y.along * left);
    sum = multiply_add(at(y.low, x.high) * up, x.along, sum);
    sum = multiply_add(at(y.high, x.high) * y.along, x.along, sum);
    result.push_back(static_cast<int32_t>(round(sum)));
  }
}

/// The signed types interpolate in fixed point, and uint8 in float.
void resize_bilinear(Evaluation& call) {
  const Extents in = image_extents(call.tensor(0).extents()), out = image_extents(call.result_extents());
  require_same_planes(in, out);
  if (in[1] == 0 || in[2] == 0) fail("its operand is empty");
  const bool aligns = call.int_attribute("align_corners") != 0, centers = call.int_attribute("half_pixel_centers") != 0;
  const Stretching rows{in[1], out[1], aligns, centers}, columns{in[2], out[2], aligns, centers};
  const std::vector<int32_t> data = widened(call.tensor(0));
  const int64_t size = result_size(call);
  std::vector<int32_t> result;
  result.reserve(size);
  for (int64_t place = 0; std::ssize(result) < size; ++place) {
    const int32_t* image = data.data() + place / (out[1] * out[2]) * in[1] * in[2] * in[3];
    const int64_t y = place / out[2] % out[1], x = place % out[2];
    if (call.tensor(0).dtype() == DType::kU8) {
      const auto round = [](float value) { return value + 0.5F; };
      interpolate(image, in, rows.real(y), columns.real(x), 1.0F, round, result);
    } else {
      const auto round = [](int64_t value) { return rounded_quotient(value, 1 << 20); };
      interpolate(image, in, rows.fixed(y), columns.fixed(x), int64_t{1024}, round, result);
    }
  }
  set_result(call, result);
}

constexpr NamedKernel kKernels[] = {
    {"AVERAGE_POOL_2D", [](Evaluation& call) { pool(call, true); }},
    {"MAX_POOL_2D", [](Evaluation& call) { pool(call, false); }},
    {"MEAN", [](Evaluation& call) { sum(call, true); }},
    {"RESIZE_BILINEAR", resize_bilinear},
    {"SUM", [](Evaluation& call) { sum(call, false); }},
};

}  // namespace

std::span<const NamedKernel> sampling_kernels() { return kKernels; }

}  // namespace regraft::tfl::quantized
