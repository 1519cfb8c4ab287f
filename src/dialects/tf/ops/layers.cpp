#include "dialects/tf/ops/layers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "dialects/meanings/windows.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/operands.h"

namespace regraft::tf {
namespace {

using namespace meanings;

bool has_channels_first(const Composer& call) {
  const std::string format = call.string_or("data_format", "NHWC");
  if (format != "NHWC" && format != "NCHW" && format != "NDHWC" && format != "NCDHW")
    fail("its data format is unknown");
  return format[1] == 'C';
}

/// The entries for the spatial axes, `width` for each, of a list that covers all axes.
/// Nothing unless those for the batch and the channels are `idle`.
std::optional<Extents> spatial_part(const Composer& call, const Extents& all, size_t axes, int64_t idle,
                                    size_t width = 1) {
  if (all.empty()) return Extents(axes * width, idle);
  if (all.size() != (axes + 2) * width) fail("a list of {} steps does not fit rank {}", all.size(), axes + 2);
  const auto first = all.begin() + (has_channels_first(call) ? 2 : 1) * width;
  Extents part(first, first + axes * width);
  if (std::ranges::count(all, idle) - std::ranges::count(part, idle) != 2 * static_cast<int64_t>(width)) return {};
  return part;
}

/// Nothing for a window that spans the batch or the channels.
std::optional<Window> window_of(const Composer& call, size_t axes, const Extents& all_strides) {
  const std::optional<Extents> strides = spatial_part(call, all_strides, axes, 1);
  const std::optional<Extents> dilations = spatial_part(call, call.ints_or("dilations"), axes, 1);
  const std::optional<Extents> pairs = spatial_part(call, call.ints_or("explicit_paddings"), axes, 0, 2);
  if (!strides || !dilations || !pairs) return std::nullopt;
  Extents pads(pairs->size());
  for (size_t i = 0; i < pads.size(); ++i) pads[i % 2 * axes + i / 2] = (*pairs)[i];
  return Window{call.string_attribute("padding"), *strides, *dilations, pads, has_channels_first(call)};
}

Window convolution_window(const Composer& call, size_t axes) {
  std::optional<Window> window = window_of(call, axes, call.ints_attribute("strides"));
  if (!window) fail("it cannot step or pad along the batch or the channels");
  return *std::move(window);
}

/// Filters are (spatial axes, inputs, outputs).
Extents filter_order(int64_t axes) {
  Extents order = counting(-2, axes);
  order[0] = axes + 1;
  order[1] = axes;
  return order;
}

void conv(Composer& call, int64_t axes) {
  call.set(convolve(call, call.operand(0), call.operand(1), filter_order(axes), convolution_window(call, axes)));
}

void transposed_conv(Composer& call, int64_t axes) {
  call.set(convolve_transposed(call, call.operand(2), call.operand(1), filter_order(axes),
                               convolution_window(call, axes), onnx::list_operand(call, 0)));
}

/// Output channel `c * multiplier + m` comes from input channel `c`.
void depthwise_conv(Composer& call) {
  const Window window = convolution_window(call, 2);
  const Shape w = onnx::shape_of_rank(call, 1, 4);
  onnx::same_size(onnx::size_along(call, 0, window.channels_first ? 1 : -1), w[2]);
  const Facts filter =
      call.make(call.dtype(1), Shape{w[0], w[1], 1, w[2] * w[3]}, [&](const Extents&) { return call.tensor(1); });
  call.set(convolve(call, call.operand(0), filter, filter_order(2), window));
}

void pooling(Composer& call, std::string_view op, size_t axes) {
  const auto listed = [&](size_t operand, std::string_view name) {
    return call.has_operand(operand) ? onnx::numbers_operand(call, operand) : call.ints_attribute(name);
  };
  const std::optional<Extents> sizes = listed(1, "ksize");
  const std::optional<Extents> strides = listed(2, "strides");
  if (!sizes || !strides) return call.set(described(call.dtype(0), Shape(axes + 2)));
  const std::optional<Window> window = window_of(call, axes, *strides);
  const std::optional<Extents> kernel = spatial_part(call, *sizes, axes, 1);
  if (!window || !kernel) return call.refuse(call.dtype(0), "pooling over the batch or the channels");
  call.set(pool(call, op, call.operand(0), *kernel, *window));
}

void bias_add(Composer& call) {
  onnx::math::common_dtype(call, onnx::math::Domain::kAny);
  onnx::math::require_least_rank(call, 0, 2);
  onnx::shape_of_rank(call, 1, 1);
  call.set(biased(call, call.operand(0), call.operand(1), has_channels_first(call) ? 1 : -1));
}

void mat_mul(Composer& call) {
  call.set(call.apply("MatMul",
                      {call.transpose(call.operand(0), call.flag("transpose_a") ? Extents{1, 0} : Extents{0, 1}),
                       call.transpose(call.operand(1), call.flag("transpose_b") ? Extents{1, 0} : Extents{0, 1})}));
}

/// Unlike ONNX, TensorFlow broadcasts only the axes that "..." stands for.
void require_equal_labels(const Composer& call, std::string equation) {
  std::erase(equation, ' ');
  std::array<Dim, 256> sizes;
  std::string_view rest = std::string_view(equation).substr(0, equation.find('-'));
  for (size_t i = 0; i < call.operand_count(); ++i) {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(term.size() + 1, rest.size()));
    for (size_t place = 0; call.shape(i) && place < term.size(); ++place) {
      const size_t axis = place > term.find('.') ? call.shape(i)->size() + place - term.size() : place;
      if (term[place] == '.' || axis >= call.shape(i)->size()) continue;
      Dim& size = sizes[static_cast<unsigned char>(term[place])];
      size = onnx::same_size(size, (*call.shape(i))[axis]);
    }
  }
}

void einsum(Composer& call) {
  require_equal_labels(call, call.string_attribute("equation"));
  const std::vector<Given> operands = call.operands(0, call.operand_count());
  call.set(call.apply_many("Einsum", operands, {{"equation", call.string_attribute("equation")}}, 1)[0]);
}

/// Gives y, the running mean and variance, and the mean and variance that it used.
void evaluate_batch_norm(Composer& call, int64_t axis, bool trains) {
  const Facts x = call.cast(call.operand(0), call.dtype(1));
  const Extents& extents = x.constant.extents();
  Dims along(extents.size(), 1);
  along[axis] = extents[axis];
  const auto spread = [&](const Facts& vector) { return call.reshape(vector, along); };
  Dims others = shape_of(counting(0, std::ssize(extents)));
  others.erase(others.begin() + axis);
  const auto mean_of = [&](const Facts& terms) {
    return call.apply("ReduceMean", {terms, list_of(others)}, {{"keepdims", int64_t{0}}});
  };
  const Facts mean = trains ? mean_of(x) : call.operand(3);
  const Facts centered = call.apply("Sub", {x, spread(mean)});
  const Facts variance = trains ? mean_of(call.apply("Mul", {centered, centered})) : call.operand(4);
  const double epsilon = call.float_or("epsilon", 1e-4F);
  const Facts factor =
      call.apply("Mul", {call.operand(1), call.map(variance, [=](double v) { return 1 / std::sqrt(v + epsilon); })});
  const Facts y = call.apply("Add", {call.apply("Mul", {centered, spread(factor)}), spread(call.operand(2))});
  call.set(call.cast(y, call.dtype(0)));

  // The running variance is the unbiased estimate.
  const double count = static_cast<double>(x.constant.size()) / static_cast<double>(extents[axis]);
  const double share = trains ? call.float_or("exponential_avg_factor", 1) : 1;
  const auto running = [&](const Facts& found, double correction, size_t old) {
    Facts added = call.map(found, [&](double v) { return v * correction * share; });
    if (share == 1) return added;
    return call.apply("Add", {added, call.map(call.operand(old), [=](double v) { return v * (1 - share); })});
  };
  call.set(running(mean, 1, 3), 1);
  call.set(running(variance, trains ? count / std::max(count - 1, 1.0) : 1, 4), 2);
  call.set(mean, 3);
  call.set(variance, 4);
  call.set(scalar_of(call.dtype(1), 0), 5);
}

/// What the last three results hold depends on the device. They are evaluated as on a CPU.
void batch_norm(Composer& call) {
  const bool trains = call.int_or("is_training", 1) != 0;
  const size_t rank = call.string_or("data_format", "NHWC").size();
  const size_t axis = has_channels_first(call) ? 1 : rank - 1;
  Shape shape = onnx::shape_of_rank(call, 0, rank);
  for (size_t i = 1; i <= (trains ? 2 : 4); ++i) {
    shape[axis] = onnx::same_size(shape[axis], onnx::shape_of_rank(call, i, 1)[0]);
  }
  if (call.evaluates()) return evaluate_batch_norm(call, static_cast<int64_t>(axis), trains);
  call.set_all(call.dtype(1));
  for (const size_t result : {1, 2}) call.set_tensor(result, call.dtype(1), Shape{shape[axis]});
  call.set_tensor(0, call.dtype(0), std::move(shape));
}

void l2_loss(Composer& call) {
  const Facts sum = call.apply("ReduceSumSquare", {call.operand(0)}, {{"keepdims", int64_t{0}}});
  call.set(call.map(sum, [](double total) { return total / 2; }));
}

Dim positive_or_unknown(int64_t size) { return size > 0 ? Dim(size) : Dim(); }

void decode_wav(Composer& call) {
  const Dim samples = positive_or_unknown(call.int_or("desired_samples", -1));
  call.set_tensor(0, DType::kF32, Shape{samples, positive_or_unknown(call.int_or("desired_channels", -1))});
  call.set_tensor(1, DType::kI32, Shape());
}

void audio_spectrogram(Composer& call) {
  const Shape audio = onnx::shape_of_rank(call, 0, 2);
  const int64_t window = call.int_attribute("window_size");
  const int64_t stride = call.int_attribute("stride");
  if (window < 2 || window > Dim::kLargestSymbol || stride < 1) fail("its window or stride is out of range");
  const auto bins = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(window)) / 2 + 1);
  call.set_tensor(0, DType::kF32, Shape{audio[1], max(floor_div(audio[0] - window, stride) + 1, 0), bins});
}

void mfcc(Composer& call) {
  Shape shape = onnx::shape_of_rank(call, 0, 3);
  shape[2] = positive_or_unknown(call.int_or("dct_coefficient_count", 13));
  call.set_tensor(0, DType::kF32, std::move(shape));
}

/// Gives `count` images of the size in operand `sizes`.
void resample(Composer& call, Dim count, size_t sizes) {
  const Dims size = onnx::list_operand(call, sizes).value_or(Dims(2));
  if (size.size() != 2) fail("it needs two sizes, not {}", size.size());
  call.set_tensor(0, DType::kF32, Shape{count, size[0], size[1], onnx::shape_of_rank(call, 0, 4)[3]});
}

}  // namespace

Meanings layer_meanings() {
  return {
      {"AvgPool", "", [](Composer& call) { pooling(call, "AveragePool", 2); }},
      {"AvgPool3D", "", [](Composer& call) { pooling(call, "AveragePool", 3); }},
      {"BiasAdd BiasAddV1", "", bias_add},
      {"Conv2D", "", [](Composer& call) { conv(call, 2); }},
      {"Conv2DBackpropInput", "", [](Composer& call) { transposed_conv(call, 2); }},
      {"Conv3D", "", [](Composer& call) { conv(call, 3); }},
      {"Conv3DBackpropInputV2", "", [](Composer& call) { transposed_conv(call, 3); }},
      {"DepthwiseConv2dNative", "", depthwise_conv},
      {"Einsum", "", einsum},
      {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "", batch_norm},
      {"L2Loss", "", l2_loss},
      {"MatMul", "", mat_mul},
      {"MaxPool MaxPoolV2", "", [](Composer& call) { pooling(call, "MaxPool", 2); }},
      {"MaxPool3D", "", [](Composer& call) { pooling(call, "MaxPool", 3); }},
      inferred("AudioSpectrogram", "", audio_spectrogram),
      inferred("CropAndResize", "", [](Composer& call) { resample(call, onnx::size_along(call, 1, 0), 3); }),
      inferred("DecodeWav", "", decode_wav),
      inferred("Mfcc", "", mfcc),
      inferred("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3", "",
               [](Composer& call) { call.set_tensor(0, DType::kI32, Shape(1)); }),
      inferred("ResizeArea ResizeBicubic", "", [](Composer& call) { resample(call, onnx::size_along(call, 0, 0), 1); }),
  };
}

}  // namespace regraft::tf
