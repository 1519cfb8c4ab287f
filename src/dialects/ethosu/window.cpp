#include "dialects/ethosu/window.h"

#include "support/error.h"

namespace regraft::ethosu {
namespace {

constexpr int64_t kLongestStride = 3;

}  // namespace

Window::Window(const Call& call, const FeatureMap& ifm, Pair kernel_sizes, Pair kernel_dilation, int64_t most_padding)
    : input{ifm.height, ifm.width},
      kernel(kernel_sizes),
      dilation(kernel_dilation),
      upscale(choice(call, "upscale", {"NONE", "NEAREST", "ZEROS"})) {
  const std::vector<int64_t> steps = bounded_list(call, "strides", 2, 1, kLongestStride);
  const std::vector<int64_t> padding = bounded_list(call, "padding", 4, 0, most_padding + 1);
  is_padded = std::ranges::max(padding) > 0;
  for (size_t axis = 0; axis < 2; ++axis) {
    strides[axis] = steps[axis];
    before[axis] = padding[axis];
    if (before[axis] > most_padding) fail("the padding at the top and left may be {} at most", most_padding);
    const int64_t padded = input[axis] * (upscale == "NONE" ? 1 : 2) + padding[axis] + padding[axis + 2];
    const int64_t span = (kernel[axis] - 1) * dilation[axis] + 1;
    if (span > padded) fail("the kernel spans {}, and the padded ifm only {}", span, padded);
    output[axis] = (padded - span) / strides[axis] + 1;
  }
}

FeatureMap Window::result(FeatureMap ifm, int64_t channels) const {
  ifm.height = output[0];
  ifm.width = output[1];
  ifm.channels = channels;
  return ifm;
}

void Window::slide(FunctionRef<void(std::span<const Tap>)> visit) const {
  const int64_t factor = upscale == "NONE" ? 1 : 2;
  const bool inserts_zeros = upscale == "ZEROS";
  // The input's index along an axis, or -1.
  const auto source = [&](size_t axis, int64_t position, int64_t offset) {
    const int64_t at = position * strides[axis] + offset * dilation[axis] - before[axis];
    return at < 0 || at >= input[axis] * factor || (inserts_zeros && at % 2 != 0) ? -1 : at / factor;
  };
  std::vector<Tap> taps;
  for (int64_t y = 0; y < output[0]; ++y) {
    for (int64_t x = 0; x < output[1]; ++x) {
      taps.clear();
      for (int64_t i = 0; i < kernel[0]; ++i) {
        const int64_t row = source(0, y, i);
        for (int64_t j = 0; j < kernel[1] && row >= 0; ++j) {
          if (const int64_t column = source(1, x, j); column >= 0)
            taps.push_back({row * input[1] + column, i * kernel[1] + j});
        }
      }
      visit(taps);
    }
  }
}

}  // namespace regraft::ethosu
