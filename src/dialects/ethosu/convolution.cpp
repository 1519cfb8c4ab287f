#include "dialects/ethosu/kernel_data.h"
#include "dialects/ethosu/primitives.h"
#include "dialects/ethosu/window.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::ethosu {
namespace {

constexpr int64_t kHighestKernel = 64;
constexpr int64_t kLargestKernelArea = 4096;
constexpr int64_t kMostPadding = 31;

/// The weights as a feature map for each output channel, all stacked along the height.
struct Weights {
  int64_t count;
  Window::Pair kernel;
  int64_t depth;
  DType dtype;
  int64_t zero_point;

  std::vector<int32_t> load(const Tensor& tensor) const {
    return FeatureMap{count * kernel[0], kernel[1], depth, false, dtype, 1, zero_point}.load(tensor);
  }
};

Weights read_weights(const Call& call, const Type& type, bool is_depthwise) {
  require_dtype("weight", type.dtype, {DType::kI8, DType::kU8});
  const Extents sizes = type.extents().value_or(Extents());
  if (sizes.size() != 4 || std::ranges::min(sizes) < 1 || std::ranges::max(sizes) > kLargestSize ||
      (is_depthwise && sizes[3] != 1)) {
    fail("the weight is {}, and must have a shape [O, H, W, {}]", printable(to_string(type)), is_depthwise ? "1" : "I");
  }
  const Weights weights{sizes[0], {sizes[1], sizes[2]}, sizes[3], type.dtype, call.int_attribute("weight_zero_point")};
  const std::vector<int64_t> stated = call.ints_attribute("kernel_shape");
  if (!stated.empty() && !std::ranges::equal(stated, weights.kernel)) fail("kernel_shape is not that of the weight");
  const int64_t lowest = type.dtype == DType::kI8 ? INT8_MIN : 0;
  if (weights.zero_point < lowest || weights.zero_point > lowest + UINT8_MAX)
    fail("a weight of {} cannot have the zero point {}", to_string(type.dtype), weights.zero_point);
  return weights;
}

Window::Pair read_dilation(const Call& call, Window::Pair kernel) {
  const std::vector<int64_t> dilation = bounded_list(call, "dilation", 2, 1, 2);
  const int64_t height = (kernel[0] - 1) * dilation[0] + 1;
  const int64_t width = (kernel[1] - 1) * dilation[1] + 1;
  if (height > kHighestKernel || height * width > kLargestKernelArea) {
    fail("the dilated kernel is {} by {}; the limits are a height of {} and an area of {}", height, width,
         kHighestKernel, kLargestKernelArea);
  }
  return {dilation[0], dilation[1]};
}

struct Convolution {
  Convolution(const Call& call, const OperandTypes& types)
      : is_depthwise(call.node().op().name == "depthwise_conv2d"),
        weights(read_weights(call, types[1], is_depthwise)),
        ifm(FeatureMap::input(call, "ifm", types[0], is_depthwise ? weights.count : weights.depth)),
        window(call, ifm, weights.kernel, read_dilation(call, weights.kernel), kMostPadding),
        output(call, window.result(ifm, weights.count), types[3]) {
    require_dtype("ifm", ifm.dtype, {DType::kI8, DType::kU8, DType::kI16});
    if (types[2].dtype != DType::kU8 || types[2].extents() != Extents{weights.count, ScaleBias::kBytes}) {
      fail("scale_bias is {}, and must be u8[{}, {}]", printable(to_string(types[2])), weights.count,
           ScaleBias::kBytes);
    }
  }

  bool is_depthwise;
  Weights weights;
  FeatureMap ifm;
  Window window;
  OutputStage output;
};

/// Runs of a fixed length are vectorized. A product has 25 bits at most, so the sum of one run fits 32.
int64_t dot(const int32_t* a, const int32_t* b, int64_t count) {
  constexpr int64_t kRun = 16;
  int64_t sum = 0;
  int64_t i = 0;
  for (; i + kRun <= count; i += kRun) {
    int32_t part = 0;
    for (int64_t j = 0; j < kRun; ++j) part += a[i + j] * b[i + j];
    sum += part;
  }
  for (; i < count; ++i) sum += int64_t{a[i]} * b[i];
  return sum;
}

}  // namespace

void infer_convolution(Inference& call) {
  const Convolution convolution(call, operand_types(call));
  const Tensor& weights = call.operand(1).constant;
  if (!weights || !call.operand(2).constant) fail("the weight and scale_bias must be constants");
  if (!weight_sums_fit(weights, convolution.weights.zero_point))
    fail("the weights of one channel add up to more than 127 * 65536");
  call.set_type(0, convolution.output.type());
}

void evaluate_convolution(Evaluation& call) {
  const Convolution convolution(call, operand_types(call));
  const Weights& shape = convolution.weights;
  const std::vector<int32_t> input = convolution.ifm.load(call.tensor(0));
  const std::vector<int32_t> weights = shape.load(call.tensor(1));
  std::vector<ScaleBias> records;
  for (int64_t channel = 0; channel < shape.count; ++channel)
    records.push_back(ScaleBias::read(call.tensor(2).bytes(), channel));

  std::vector<int64_t> results;
  results.reserve(static_cast<size_t>(convolution.output.ofm().size()));
  convolution.window.slide([&](std::span<const Window::Tap> taps) {
    for (int64_t channel = 0; channel < shape.count; ++channel) {
      const int32_t* pixels = input.data() + (convolution.is_depthwise ? channel : 0);
      const int32_t* filter = weights.data() + channel * shape.kernel[0] * shape.kernel[1] * shape.depth;
      int64_t sum = records[channel].bias;
      for (const Window::Tap tap : taps)
        sum += dot(pixels + tap.pixel * convolution.ifm.channels, filter + tap.place * shape.depth, shape.depth);
      results.push_back(convolution.output.scaled(sum, records[channel].scale));
    }
  });
  convolution.output.store(call, results);
}

}  // namespace regraft::ethosu
