// Convolutions and matrix products.

#include <cmath>

#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/tflite/ops/quantized/families.h"
#include "dialects/tflite/ops/quantized/operands.h"
#include "dialects/tflite/ops/quantized/sliding.h"
#include "support/error.h"

namespace regraft::tfl::quantized {
namespace {

/// Rows of a product's operands are padded to this many numbers, so that the compiler vectorizes the dot product.
constexpr int64_t kBlock = 8;

/// 32 bits hold the sum of this many products of a 16-bit and a 9-bit number.
constexpr int64_t kSafeDepth = 256;

int64_t padded(int64_t depth) { return (depth + kBlock - 1) / kBlock * kBlock; }

void require_fit(bool holds) {
  if (!holds) fail("the shapes of its operands and result do not fit together");
}

/// A tensor's stored numbers less its zero point.
std::vector<int16_t> centered(const Tensor& tensor, int32_t zero_point) {
  if (tensor.dtype() == DType::kI16 && zero_point != 0) fail("an i16 operand has the zero point {}", zero_point);
  const std::vector<int32_t> values = widened(tensor, zero_point);
  return {values.begin(), values.end()};
}

/// A matrix with padded rows.
class Rows {
 public:
  Rows(const int16_t* source, int64_t count, int64_t depth, bool transposed = false)
      : width_(padded(depth)), values_(count * width_) {
    for (int64_t row = 0; row < count; ++row) {
      for (int64_t i = 0; i < depth; ++i)
        values_[row * width_ + i] = source[transposed ? i * count + row : row * depth + i];
    }
  }

  const int16_t* operator[](int64_t row) const { return values_.data() + row * width_; }

  /// The dot product of a row with `other`, which is padded alike. One of the two has at most 9 bits.
  int64_t dot(int64_t row, const int16_t* other) const {
    const int16_t* own = (*this)[row];
    int64_t total = 0;
    for (int64_t first = 0; first < width_; first += kSafeDepth) {
      const int64_t count = std::min(kSafeDepth, width_ - first) & -kBlock;
      int32_t sum = 0;
      for (int64_t i = 0; i < count; ++i) sum += own[first + i] * other[first + i];
      total += sum;
    }
    return total;
  }

  int64_t wide_dot(int64_t row, const int16_t* other) const {
    int64_t total = 0;
    for (int64_t i = 0; i < width_; ++i) total += (*this)[row][i] * other[i];
    return total;
  }

 private:
  int64_t width_;
  std::vector<int16_t> values_;
};

/// Turns a channel's sum of products into a stored number.
struct Finisher {
  std::vector<int64_t> biases;
  std::vector<FixedScale> scales;
  bool has_wide_sums;
  int32_t zero_point;
  Range range;

  int32_t operator()(int64_t sum, int64_t channel) const {
    const auto total = static_cast<int64_t>(static_cast<uint64_t>(sum) + static_cast<uint64_t>(biases[channel]));
    const int32_t value =
        has_wide_sums ? static_cast<int32_t>(kernels::rescale(total, scales[channel], kernels::Rounding::kNatural))
                      : scaled(static_cast<int32_t>(total), scales[channel]);
    return range.clamp(int64_t{value} + zero_point);
  }

  void add_channel(double ratio) {
    if (!(ratio >= 0) || (has_wide_sums && ratio >= 1 << 14)) fail("its scales have the ratio {}", ratio);
    scales.push_back(has_wide_sums ? kernels::narrowed(fixed_scale(ratio)) : fixed_scale(ratio));
  }
};

/// What sets the weighted operators apart.
struct Layout {
  size_t data;
  size_t bias;
  int64_t channel_axis;
  bool is_convolution;
};

constexpr Layout kConvolution{0, 2, 0, true};
constexpr Layout kDepthwise{0, 2, 3, true};
constexpr Layout kTransposed{2, 3, 0, true};
constexpr Layout kFullyConnected{0, 2, 0, false};

struct Layer {
  std::vector<int16_t> data;
  std::vector<int16_t> weights;
  Finisher finish;
};

std::vector<int64_t> biases_of(const Evaluation& call, size_t index, int64_t channels) {
  if (!call.has_operand(index)) return std::vector<int64_t>(channels);
  const Tensor& bias = call.tensor(index);
  if (!is_integer(bias.dtype())) fail("its bias is {}", to_string(bias.dtype()));
  require_fit(bias.size() == channels);
  return bias.integers();
}

bool has_wide_sums(const Evaluation& call, const Encoding& input, size_t bias) {
  if (!input.is_wide()) return false;
  if (call.has_operand(bias)) return call.tensor(bias).dtype() == DType::kI64;
  const AttributeValue* type = call.node().find_attribute("quantized_bias_type");
  return type == nullptr || !identical(*type, std::string("INT32"));
}

Layer layer_of(const Evaluation& call, const Layout& layout) {
  const Encoding input = operand_encoding(call, layout.data), output = result_encoding(call, input);
  const Tensor& weights = call.tensor(1);
  const bool is_unsigned = input.dtype == DType::kU8;
  if (weights.dtype() != (is_unsigned ? DType::kU8 : DType::kI8)) {
    fail("evaluation of {} with {} weights is not implemented", to_string(input.dtype), to_string(weights.dtype()));
  }
  const Quantization& quantization = checked_quantization(*call.node().operand(1), weights.extents());
  const bool per_channel = quantization.scales.size() > 1;
  if (per_channel && (is_unsigned || quantization.axis != layout.channel_axis)) {
    fail("its weights must have one scale{}", is_unsigned ? "" : ", or one for each output channel");
  }

  // The kernels that can scale each channel take the weights' zero points for 0, and multiply the scales as doubles.
  const bool symmetric = per_channel || (layout.is_convolution && !is_unsigned);
  const int64_t channels = weights.extents()[layout.channel_axis];
  Finisher finish{biases_of(call, layout.bias, channels),
                  {},
                  has_wide_sums(call, input, layout.bias),
                  output.zero_point,
                  activation_range(call, output)};
  for (int64_t channel = 0; channel < channels; ++channel) {
    const float scale = quantization.scales[per_channel ? channel : 0];
    finish.add_channel((symmetric ? double{input.scale} * scale : double{input.scale * scale}) / output.scale);
  }
  return {centered(call.tensor(layout.data), input.zero_point),
          centered(weights, symmetric ? 0 : operand_encoding(call, 1).zero_point), std::move(finish)};
}

void convolution(Evaluation& call) {
  const Extents &in = image_extents(call.tensor(0).extents()), &kernel = image_extents(call.tensor(1).extents());
  const Extents out = image_extents(call.result_extents());
  const int64_t depth = kernel[3], groups = depth > 0 ? in[3] / depth : 0;
  require_fit(groups > 0 && groups * depth == in[3] && out[3] % groups == 0 && out[3] == kernel[0] && out[0] == in[0]);
  const Layer layer = layer_of(call, kConvolution);
  const Window window = window_of(call, in, kernel[1], kernel[2], true);
  const Rows weights(layer.weights.data(), out[3], kernel[1] * kernel[2] * depth);
  std::vector<int16_t> patch(padded(kernel[1] * kernel[2] * depth));
  std::vector<int32_t> result(result_size(call));
  for (int64_t place = 0; place * out[3] < std::ssize(result); ++place) {
    const int16_t* image = layer.data.data() + place / (out[1] * out[2]) * in[1] * in[2] * in[3];
    for (int64_t group = 0, channel = 0; group < groups; ++group) {
      std::ranges::fill(patch, 0);
      window.for_each_tap(place / out[2] % out[1], place % out[2], [&](int64_t tap, int64_t pixel) {
        std::copy_n(image + pixel * in[3] + group * depth, depth, patch.data() + tap * depth);
      });
      for (const int64_t end = channel + out[3] / groups; channel < end; ++channel) {
        result[place * out[3] + channel] = layer.finish(weights.dot(channel, patch.data()), channel);
      }
    }
  }
  set_result(call, result);
}

void depthwise(Evaluation& call) {
  const Extents &in = image_extents(call.tensor(0).extents()), &kernel = image_extents(call.tensor(1).extents());
  const Extents out = image_extents(call.result_extents());
  const int64_t channels = out[3];
  require_fit(in[3] > 0 && channels % in[3] == 0 && kernel[0] == 1 && kernel[3] == channels && out[0] == in[0]);
  const Layer layer = layer_of(call, kDepthwise);
  const Window window = window_of(call, in, kernel[1], kernel[2], true);
  const int64_t multiplier = channels / in[3];
  std::vector<int64_t> sums(channels);
  std::vector<int32_t> result(result_size(call));
  for (int64_t place = 0; place * channels < std::ssize(result); ++place) {
    const int16_t* image = layer.data.data() + place / (out[1] * out[2]) * in[1] * in[2] * in[3];
    std::ranges::fill(sums, 0);
    window.for_each_tap(place / out[2] % out[1], place % out[2], [&](int64_t tap, int64_t pixel) {
      const int16_t *values = image + pixel * in[3], *weights = layer.weights.data() + tap * channels;
      for (int64_t copy = 0; copy < multiplier; ++copy) {
        for (int64_t c = copy; c < channels; c += multiplier) sums[c] += *values++ * weights[c];
        values -= in[3];
      }
    });
    for (int64_t c = 0; c < channels; ++c) result[place * channels + c] = layer.finish(sums[c], c);
  }
  set_result(call, result);
}

void transposed_convolution(Evaluation& call) {
  const Extents &in = image_extents(call.tensor(2).extents()), &kernel = image_extents(call.tensor(1).extents());
  const Extents out = image_extents(call.result_extents());
  require_fit(kernel[3] == in[3] && kernel[0] == out[3] && out[0] == in[0]);
  const Layer layer = layer_of(call, kTransposed);
  const Window window = window_of(call, out, kernel[1], kernel[2], false);
  const int64_t taps = kernel[1] * kernel[2], places = in[0] * in[1] * in[2], channels = out[3];
  const Rows data(layer.data.data(), places, in[3]), weights(layer.weights.data(), channels * taps, in[3]);
  std::vector<int64_t> sums(result_size(call));
  for (int64_t place = 0; place < places; ++place) {
    int64_t* image = sums.data() + place / (in[1] * in[2]) * out[1] * out[2] * channels;
    window.for_each_tap(place / in[2] % in[1], place % in[2], [&](int64_t tap, int64_t pixel) {
      for (int64_t c = 0; c < channels; ++c) image[pixel * channels + c] += weights.dot(c * taps + tap, data[place]);
    });
  }
  std::vector<int32_t> result(sums.size());
  for (int64_t i = 0; i < std::ssize(sums); ++i) result[i] = layer.finish(sums[i], i % channels);
  set_result(call, result);
}

void fully_connected(Evaluation& call) {
  if (call.string_attribute("weights_format") != "DEFAULT") fail("evaluation of shuffled weights is not implemented");
  const Extents& kernel = call.tensor(1).extents();
  require_fit(kernel.size() == 2 && kernel[1] > 0 && call.tensor(0).size() % kernel[1] == 0);
  const Layer layer = layer_of(call, kFullyConnected);
  const int64_t channels = kernel[0], rows = call.tensor(0).size() / kernel[1];
  const Rows data(layer.data.data(), rows, kernel[1]), weights(layer.weights.data(), channels, kernel[1]);
  std::vector<int32_t> result;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t c = 0; c < channels; ++c) result.push_back(layer.finish(weights.dot(c, data[row]), c));
  }
  set_result(call, result);
}

void batch_matmul(Evaluation& call) {
  const Encoding left = operand_encoding(call, 0), right = operand_encoding(call, 1);
  const Encoding output = result_encoding(call, left);
  const std::span<const int64_t> a = call.tensor(0).extents(), b = call.tensor(1).extents();
  Extents batch = call.result_extents();
  require_fit(a.size() >= 2 && b.size() >= 2 && batch.size() == std::max(a.size(), b.size()));
  batch.resize(batch.size() - 2);
  const bool flips_a = call.int_attribute("adj_x") != 0, flips_b = call.int_attribute("adj_y") != 0;
  const int64_t rows = a.last(2)[flips_a], depth = a.last(2)[!flips_a], columns = b.last(2)[!flips_b];
  require_fit(b.last(2)[flips_b] == depth);

  Finisher finish{{0}, {}, left.is_wide(), output.zero_point, output.range};
  finish.add_channel(double{left.scale * right.scale} / output.scale);
  const std::vector<int16_t> xs = centered(call.tensor(0), left.zero_point);
  const std::vector<int16_t> ys = centered(call.tensor(1), right.zero_point);
  std::vector<int32_t> result;
  const auto multiply = [&](const onnx::math::Stretch& stretch) {
    for (int64_t i = 0; i < stretch.length; ++i) {
      const Rows x(xs.data() + stretch.index(0, i) * rows * depth, rows, depth, flips_a);
      const Rows y(ys.data() + stretch.index(1, i) * columns * depth, columns, depth, !flips_b);
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t c = 0; c < columns; ++c) {
          result.push_back(finish(right.is_wide() ? y.wide_dot(c, x[row]) : y.dot(c, x[row]), 0));
        }
      }
    }
  };
  onnx::math::for_each_stretch(batch, {a.first(a.size() - 2), b.first(b.size() - 2)}, multiply);
  set_result(call, result);
}

constexpr NamedKernel kKernels[] = {
    {"BATCH_MATMUL", batch_matmul},
    {"CONV_2D", convolution},
    {"DEPTHWISE_CONV_2D", depthwise},
    {"FULLY_CONNECTED", fully_connected},
    {"TRANSPOSE_CONV", transposed_convolution},
};

}  // namespace

std::span<const NamedKernel> linear_kernels() { return kKernels; }

}  // namespace regraft::tfl::quantized
