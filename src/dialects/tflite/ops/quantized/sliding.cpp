#include "dialects/tflite/ops/quantized/sliding.h"

#include "support/error.h"

namespace regraft::tfl::quantized {
namespace {

Slide slide_of(int64_t image, int64_t kernel, int64_t stride, int64_t dilation, bool pads) {
  for (const int64_t size : {kernel, stride, dilation}) {
    if (size < 1 || size > INT32_MAX) fail("a kernel size, stride or dilation is {}", size);
  }
  const int64_t places = (image + stride - 1) / stride;
  const int64_t excess = (places - 1) * stride + (kernel - 1) * dilation + 1 - image;
  return {image, kernel, stride, dilation, pads ? std::max<int64_t>(excess, 0) / 2 : 0};
}

}  // namespace

Window window_of(const Call& call, const Extents& image, int64_t kernel_height, int64_t kernel_width, bool dilates) {
  const bool pads = call.string_attribute("padding") == "SAME";
  const auto dilation = [&](std::string_view name) { return dilates ? call.int_attribute(name) : 1; };
  return {slide_of(image[1], kernel_height, call.int_attribute("stride_h"), dilation("dilation_h_factor"), pads),
          slide_of(image[2], kernel_width, call.int_attribute("stride_w"), dilation("dilation_w_factor"), pads)};
}

const Extents& image_extents(const Extents& extents) {
  if (extents.size() != 4) fail("a tensor has rank {} where it must have 4", extents.size());
  return extents;
}

}  // namespace regraft::tfl::quantized
