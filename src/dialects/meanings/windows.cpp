#include "dialects/meanings/windows.h"

#include <algorithm>

#include "dialects/onnx/ops/operands.h"
#include "support/text.h"

namespace regraft::meanings {
namespace {

/// The most that a kernel's size, a stride, a dilation or a padding may be.
constexpr int64_t kLargestStep = int64_t{1} << 24;

/// How a window slides over an image, in the order (batch, channels, spatial axes).
class Slide {
 public:
  explicit Slide(const Window& window) : window_(window), order_(counting(0, std::ssize(window.strides) + 2)) {
    if (!window.channels_first) std::rotate(order_.begin() + 1, order_.end() - 1, order_.end());
    if (window.padding != "SAME" && window.padding != "VALID" && window.padding != "EXPLICIT") {
      fail("'{}' is no kind of padding", printable(window.padding));
    }
    if (window.padding == "EXPLICIT" && window.pads.size() != 2 * axes()) fail("its paddings do not fit its rank");
    require_within(window.strides, 1, "stride");
    require_within(window.dilations, 1, "dilation");
    require_within(window.pads, 0, "padding");
  }

  size_t axes() const { return window_.strides.size(); }

  /// The sizes of a value that has the window's layout.
  Shape sizes_of(const std::optional<Shape>& shape) const { return permuted(shape, order_); }
  Shape shape_for(const Shape& sizes) const { return permuted(sizes, inverse(order_)); }
  Facts enter(const Composer& call, const Facts& x) const { return call.transpose(x, order_); }
  Tensor leave(const Composer& call, const Facts& y) const { return call.transpose(y, inverse(order_)).constant; }

  static Shape permuted(const std::optional<Shape>& shape, const Extents& order) {
    if (shape && shape->size() != order.size()) fail("an operand has rank {} and not {}", shape->size(), order.size());
    Shape result(order.size());
    for (size_t i = 0; shape && i < order.size(); ++i) result[i] = (*shape)[order[i]];
    return result;
  }

  /// Replaces the spatial sizes of an image by the numbers of places, and notes the padding.
  Shape places(Shape sizes, std::span<const Dim> kernel) {
    pads_.assign(2 * axes(), 0);
    for (size_t i = 0; i < axes(); ++i) {
      if (kernel[i].highest() < 1 || kernel[i].lowest() > kLargestStep) fail("a size of its kernel is out of range");
      const Dim image = sizes[i + 2];
      const Dim reach = (kernel[i] - 1) * window_.dilations[i] + 1;
      const int64_t stride = window_.strides[i];
      if (window_.padding == "SAME") {
        sizes[i + 2] = ceil_div(image, stride);
        const Dim total = max((sizes[i + 2] - 1) * stride + reach - image, 0);
        pads_[i] = floor_div(total, 2);
        pads_[axes() + i] = total - pads_[i];
        continue;
      }
      if (window_.padding == "EXPLICIT") {
        for (const size_t side : {i, axes() + i}) pads_[side] = window_.pads[side];
      }
      // The runtimes divide towards zero, so a kernel that overhangs by less than two strides gives no place.
      const Dim span = image + pads_[i] + pads_[axes() + i] - reach + stride;
      sizes[i + 2] = span.is_static() ? Dim(span.value() / stride) : floor_div(span, stride);
    }
    return sizes;
  }

  /// After `places`, of static sizes.
  Extents pads() const {
    std::optional<Extents> numbers = static_extents(pads_);
    if (!numbers) fail("its padding is too large");
    return *std::move(numbers);
  }

 private:
  static void require_within(const Extents& steps, int64_t least, std::string_view what) {
    for (const int64_t step : steps) {
      if (step < least || step > kLargestStep) fail("a {} of {} is out of range", what, step);
    }
  }

  const Window& window_;
  Extents order_;
  Dims pads_;
};

}  // namespace

Facts convolve(const Composer& call, const Facts& x, const Facts& filter, const Extents& filter_order,
               const Window& window) {
  Slide slide(window);
  const Shape input = slide.sizes_of(x.type.shape);
  const Shape weights = Slide::permuted(filter.type.shape, filter_order);
  const Dim groups = onnx::quotient(input[1], weights[1]);
  onnx::quotient(weights[0], groups);
  Shape sizes = slide.places(input, std::span(weights).subspan(2));
  sizes[1] = weights[0];
  return call.make(x.type.dtype, slide.shape_for(sizes), [&](const Extents&) {
    return slide.leave(call, call.apply("Conv", {slide.enter(call, x), call.transpose(filter, filter_order)},
                                        {{"group", groups.value()},
                                         {"strides", window.strides},
                                         {"dilations", window.dilations},
                                         {"pads", slide.pads()}}));
  });
}

Facts convolve_transposed(const Composer& call, const Facts& x, const Facts& filter, const Extents& filter_order,
                          const Window& window, const std::optional<Dims>& sizes) {
  Slide slide(window);
  const Shape input = slide.sizes_of(x.type.shape);
  const Shape weights = Slide::permuted(filter.type.shape, filter_order);
  onnx::same_size(input[1], weights[0]);
  Shape image{input[0], weights[1]};
  if (sizes && sizes->size() == slide.axes()) {
    image.insert(image.end(), sizes->begin(), sizes->end());
  } else {
    image = slide.sizes_of(sizes);
    image[0] = onnx::same_size(image[0], input[0]);
  }
  const Dim groups = onnx::quotient(image[1], weights[1]);
  if (groups.is(0)) fail("its result has no channels");
  if (call.node().op().domain != "tf") onnx::same_size(image[1], weights[1]);
  const Shape forward = slide.places(image, std::span(weights).subspan(2));
  // TFLite cuts or fills up to any size.
  for (size_t axis = 2; axis < image.size() && call.node().op().domain == "tf"; ++axis) {
    onnx::same_size(forward[axis], input[axis]);
  }
  return call.make(x.type.dtype, slide.shape_for(image), [&](const Extents&) {
    const Facts full =
        call.apply("ConvTranspose", {slide.enter(call, x), call.transpose(filter, filter_order)},
                   {{"group", groups.value()}, {"strides", window.strides}, {"dilations", window.dilations}});
    Dims growth(2 * image.size(), 0);
    for (size_t axis = 2; axis < image.size(); ++axis) {
      growth[axis] = -slide.pads()[axis - 2];
      growth[image.size() + axis] = image[axis] - full.constant.extents()[axis] - growth[axis];
    }
    return slide.leave(call, call.apply("Pad", {full, list_of(growth)}));
  });
}

Facts pool(const Composer& call, std::string_view op, const Facts& x, const Extents& kernel, const Window& window) {
  Slide slide(window);
  const Shape sizes = slide.places(slide.sizes_of(x.type.shape), shape_of(kernel));
  return call.make(x.type.dtype, slide.shape_for(sizes), [&](const Extents&) {
    return slide.leave(call,
                       call.apply(op, {slide.enter(call, x)},
                                  {{"kernel_shape", kernel}, {"strides", window.strides}, {"pads", slide.pads()}}));
  });
}

Extents inverse(const Extents& order) {
  Extents undone(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) undone[order[i]] = i;
  return undone;
}

}  // namespace regraft::meanings
