#include <numeric>

#include "dialects/ethosu/primitives.h"
#include "dialects/ethosu/window.h"
#include "support/error.h"

namespace regraft::ethosu {
namespace {

constexpr int64_t kHighestKernel = 256;
constexpr int64_t kLargestKernelArea = 65536;
constexpr int64_t kLargestPaddedAverage = 8;
constexpr int64_t kMostPaddingOfAverage = 3;
constexpr int64_t kMostPadding = 127;

Window::Pair read_kernel(const Call& call) {
  const std::vector<int64_t> sizes = bounded_list(call, "pool_shape", 2, 1, kLargestKernelArea);
  if (sizes[0] > kHighestKernel || sizes[0] * sizes[1] > kLargestKernelArea) {
    fail("the kernel is {} by {}; the limits are a height of {} and an area of {}", sizes[0], sizes[1], kHighestKernel,
         kLargestKernelArea);
  }
  return {sizes[0], sizes[1]};
}

/// SUM adds up the channels, so `ofm_channels` does not count those of its input.
FeatureMap read_input(const Call& call, const Type& type, bool is_sum) {
  return FeatureMap::input(call, "ifm", type, is_sum ? 0 : call.int_attribute("ofm_channels"));
}

FeatureMap summed(FeatureMap map) {
  map.channels = 1;
  map.dtype = DType::kI32;
  return map;
}

struct Pooling {
  Pooling(const Call& call, const OperandTypes& types)
      : type(choice(call, "pooling_type", {"MAX", "AVG", "SUM"})),
        ifm(read_input(call, types[0], type == "SUM")),
        window(call, ifm, read_kernel(call), {1, 1}, type == "AVG" ? kMostPaddingOfAverage : kMostPadding),
        output(call, type == "SUM" ? summed(window.result(ifm, 1)) : window.result(ifm, ifm.channels), types[1]),
        rescale(explicit_rescale(call)) {
    if (type != "SUM") require_dtype("ifm", ifm.dtype, {DType::kI8, DType::kU8, DType::kI16});
    require_dtype("ofm", output.ofm().dtype, {type == "SUM" ? DType::kI32 : ifm.dtype});
    if (window.upscale == "ZEROS") fail("only a convolution can upscale with ZEROS");
    if (type == "SUM" && (window.is_padded || window.kernel != Window::Pair{1, 1}))
      fail("SUM takes a kernel of 1 by 1, and no padding");
    if (type == "AVG" && window.is_padded && std::ranges::max(window.kernel) > kLargestPaddedAverage)
      fail("a padded average may be {0} by {0} at most", kLargestPaddedAverage);
    const bool scales_differ = ifm.scale != output.ofm().scale;
    if ((rescale || scales_differ) && (type == "MAX" || window.is_padded))
      fail("neither MAX nor a padded average can rescale");
    const auto area = static_cast<double>(window.kernel[0] * window.kernel[1]);
    if (!rescale && scales_differ) rescale = checked(kernels::fixed_scale(ifm.scale / area / output.ofm().scale));
  }

  /// An average leaves the padding out of its count.
  int64_t finish(int64_t sum, int64_t count) const {
    if (rescale) return output.scaled(sum, *rescale);
    if (output.rounding() == kernels::Rounding::kTruncate) return sum / count;
    const int64_t tie = output.rounding() == kernels::Rounding::kNatural ? 1 : 0;
    return sum >= 0 ? (2 * sum + count) / (2 * count) : (2 * sum - count + tie) / (2 * count);
  }

  std::string type;
  FeatureMap ifm;
  Window window;
  OutputStage output;

  /// What a sum is multiplied by; without it, an average divides.
  std::optional<kernels::FixedScale> rescale;
};

}  // namespace

void infer_pooling(Inference& call) { call.set_type(0, Pooling(call, operand_types(call)).output.type()); }

void evaluate_pooling(Evaluation& call) {
  const Pooling pooling(call, operand_types(call));
  const std::vector<int32_t> input = pooling.ifm.load(call.tensor(0));
  const int64_t channels = pooling.ifm.channels;
  const bool is_sum = pooling.type == "SUM";
  const bool is_max = pooling.type == "MAX";
  std::vector<int64_t> results;
  pooling.window.slide([&](std::span<const Window::Tap> taps) {
    if (taps.empty()) fail("a window lies wholly in the padding");
    if (is_sum) {
      const auto first = input.begin() + taps[0].pixel * channels;
      results.push_back(pooling.finish(std::accumulate(first, first + channels, int64_t{0}), 1));
      return;
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      int64_t result = is_max ? INT64_MIN : 0;
      for (const Window::Tap tap : taps) {
        const int64_t value = input[tap.pixel * channels + channel];
        result = is_max ? std::max(result, value) : result + value;
      }
      results.push_back(is_max ? result : pooling.finish(result, std::ssize(taps)));
    }
  });
  pooling.output.store(call, results);
}

}  // namespace regraft::ethosu
