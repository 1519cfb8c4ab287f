#include "dialects/onnx/ops/math/conv.h"

#include <algorithm>

#include "dialects/onnx/ops/axes.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/matmul.h"
#include "dialects/onnx/ops/math/tables.h"
#include "dialects/onnx/ops/math/window.h"
#include "support/error.h"

namespace regraft::onnx::math {
namespace {

/// The patches of so many places are multiplied at a time, which bounds their memory.
constexpr int64_t kPlacesAtOnce = 1536;

std::optional<Shape> result_shape(const Inference& call, WindowKind kind, size_t weights, size_t bias) {
  const int64_t groups = call.int_attribute("group");
  if (groups < 1) fail("the attribute 'group' must be positive");
  const std::optional<int64_t> rank = call.type(0).shape ? call.type(0).rank() : call.type(weights).rank();
  if (!rank) return std::nullopt;
  if (*rank < 3) fail("the input must have rank 3 or more");
  Shape shape = shape_of_rank(call, 0, *rank);
  Shape w = shape_of_rank(call, weights, *rank);
  if (call.has_attribute("kernel_shape")) {
    const std::vector<int64_t> stated = call.ints_attribute("kernel_shape");
    if (stated.size() + 2 != w.size()) fail("'kernel_shape' has the wrong length");
    for (size_t i = 0; i < stated.size(); ++i) w[i + 2] = same_size(w[i + 2], stated[i]);
  }
  const Dim all_groups = w[1] * groups;
  if (w[1].is_static() && all_groups.is_unknown()) fail("there are too many groups");
  if (w[0].is_static() && w[0].value() % groups != 0) fail("{} channels do not make {} groups", w[0].value(), groups);
  const bool transposes = kind == WindowKind::kTransposed;
  same_size(shape[1], transposes ? w[0] : all_groups);
  shape[1] = transposes ? all_groups : w[0];
  require_shape(call, bias, {shape[1]});
  const std::vector<WindowAxis> window = window_of(call, kind, std::span(shape).subspan(2), std::span(w).subspan(2));
  for (size_t i = 0; i < window.size(); ++i) shape[i + 2] = transposes ? window[i].image : window[i].places;
  return shape;
}

/// A convolution as matrix products: per group, the weights times a matrix of patches, which has a
/// row for each channel and tap and a column for each place.
struct Plan {
  Plan(const Call& call, WindowKind kind, const Tensor& x, const Tensor& weights, const Extents& result)
      : groups(call.int_attribute("group")),
        slices(x.extents()[0] * groups),
        filters(weights.extents()[0] / groups),
        channels(weights.extents()[1]),
        taps(extent_product(weights.extents(), 2, result.size())),
        pixels(extent_product(kind == WindowKind::kTransposed ? result : x.extents(), 2, result.size())),
        places(extent_product(kind == WindowKind::kTransposed ? x.extents() : result, 2, result.size())) {
    const std::vector<WindowAxis> window = window_of(call, kind, shape_of(std::span(x.extents()).subspan(2)),
                                                     shape_of(std::span(weights.extents()).subspan(2)));
    stride = window.back().stride;
    parts.resize((places + kPlacesAtOnce - 1) / kPlacesAtOnce);
    for (Overlap rest : overlaps_of(window)) {
      while (rest.length > 0) {
        const int64_t column = rest.place % kPlacesAtOnce;
        const int64_t length = std::min(rest.length, kPlacesAtOnce - column);
        parts[rest.place / kPlacesAtOnce].push_back({rest.tap, column, rest.pixel, length});
        rest = {rest.tap, rest.place + length, rest.pixel + length * stride, rest.length - length};
      }
    }
  }

  int64_t groups;
  int64_t slices;  ///< One for each group of each image.
  int64_t filters;
  int64_t channels;
  int64_t taps;
  int64_t pixels;
  int64_t places;
  int64_t stride = 1;
  std::vector<std::vector<Overlap>> parts;
};

/// Copies a slice of the image to its patches or, transposed, adds the patches to it.
template <typename T>
void exchange(const Plan& plan, WindowKind kind, std::span<const Overlap> overlaps, int64_t slice, const Tensor& source,
              Tensor& target) {
  const bool transposes = kind == WindowKind::kTransposed;
  const int64_t columns = (transposes ? source : target).extents()[1];
  const T* from = source.values<T>().data();
  T* to = target.mutable_values<T>().data();
  for (int64_t channel = 0; channel < plan.channels; ++channel) {
    for (const Overlap& overlap : overlaps) {
      const int64_t patch = (channel * plan.taps + overlap.tap) * columns + overlap.place;
      const int64_t pixel = (slice * plan.channels + channel) * plan.pixels + overlap.pixel;
      if (transposes) {
        for (int64_t i = 0; i < overlap.length; ++i) to[pixel + i * plan.stride] += from[patch + i];
      } else {
        for (int64_t i = 0; i < overlap.length; ++i) to[patch + i] = from[pixel + i * plan.stride];
      }
    }
  }
}

Tensor compute(const Call& call, WindowKind kind, const Tensor& input, const Tensor& weights, const Extents& extents) {
  const DType dtype = working_dtype(input.dtype());
  Tensor y = zeros(dtype, extents);
  if (y.size() == 0 || input.size() == 0) return y;
  const Tensor x = convert(input, dtype);
  const Tensor w = convert(weights, dtype);
  const Plan plan(call, kind, x, w, extents);
  const auto move =
      dtype == DType::kF32 ? exchange<float> : (dtype == DType::kF64 ? exchange<double> : exchange<uint64_t>);
  const int64_t rows = plan.channels * plan.taps;
  for (int64_t first = 0; first < plan.places; first += kPlacesAtOnce) {
    const int64_t columns = std::min(kPlacesAtOnce, plan.places - first);
    const std::vector<Overlap>& overlaps = plan.parts[first / kPlacesAtOnce];
    Tensor patches = zeros(dtype, {rows, columns});
    for (int64_t slice = 0; slice < plan.slices; ++slice) {
      const int64_t filter = slice % plan.groups * plan.filters * rows;
      const int64_t place = slice * plan.filters * plan.places + first;
      if (kind == WindowKind::kTransposed) {
        multiply({rows, columns, plan.filters}, {w, filter, 1, rows}, {x, place, plan.places}, patches, 0, columns);
        move(plan, kind, overlaps, slice, patches, y);
      } else {
        move(plan, kind, overlaps, slice, x, patches);
        multiply({plan.filters, columns, rows}, {w, filter, rows}, {patches, 0, columns}, y, place, plan.places);
      }
    }
  }
  return y;
}

template <WindowKind kKind>
void infer_conv(Inference& call) {
  call.set_tensor(0, common_dtype(call, Domain::kFloat), result_shape(call, kKind, 1, 2));
}

template <WindowKind kKind>
void evaluate_conv(Evaluation& call) {
  Tensor y = compute(call, kKind, call.tensor(0), call.tensor(1), call.result_extents());
  if (call.has_operand(2)) y = arithmetic(kernels::Arithmetic::kAdd, y, along_axis(call.tensor(2), 1, y.rank()));
  set_converted(call, 0, y);
}

}  // namespace

std::optional<Shape> conv_shape(const Inference& call, size_t weights, size_t bias) {
  return result_shape(call, WindowKind::kConvolution, weights, bias);
}

Tensor convolve(const Call& call, const Tensor& x, const Tensor& weights, const Extents& result_extents) {
  return compute(call, WindowKind::kConvolution, x, weights, result_extents);
}

Table conv_operators() {
  return {
      {"Conv", infer_conv<WindowKind::kConvolution>, evaluate_conv<WindowKind::kConvolution>},
      {"ConvTranspose", infer_conv<WindowKind::kTransposed>, evaluate_conv<WindowKind::kTransposed>},
  };
}

}  // namespace regraft::onnx::math
