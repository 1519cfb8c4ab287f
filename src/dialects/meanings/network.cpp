// Layers of neural networks that the two dialects spell alike.

#include <algorithm>
#include <cmath>

#include "dialects/meanings/meanings.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/movement.h"

namespace regraft::meanings {
namespace {

Facts last_axes_swapped(const Composer& call, const Facts& x) {
  const std::optional<int64_t> rank = x.type.rank();
  if (!rank) return x;
  Extents order = counting(0, *rank);
  std::swap(order.back(), order.end()[-2]);
  return call.transpose(x, order);
}

void multiply_batches(Composer& call) {
  const auto side = [&](size_t index, std::string_view adjoint) {
    onnx::math::require_least_rank(call, index, 2);
    return call.flag(adjoint) ? last_axes_swapped(call, call.operand(index)) : call.operand(index);
  };
  const Facts a = side(0, "adj_x");
  const Facts b = side(1, "adj_y");
  if (is_float(call.dtype(0))) return call.set(call.apply("MatMul", {a, b}));
  const DType dtype = call.chosen_dtype({"Tout"}, call.dtype(0));
  call.set(call.apply("MatMul", {call.cast(a, dtype), call.cast(b, dtype)}));
}

void softmax(Composer& call) {
  const double beta = call.float_or("beta", 1);
  const Facts& x = call.operand(0);
  call.set(call.apply("Softmax", {beta == 1 ? x : call.apply("Mul", {x, scalar_of(call.dtype(0), beta)})}));
}

void normalize_locally(Composer& call) {
  const int64_t radius = call.int_or(call.node().op().domain == "tf" ? "depth_radius" : "radius", 5);
  if (radius < 0 || radius > Dim::kLargestSymbol) fail("its radius is out of range");
  call.set(call.make(call.dtype(0), onnx::shape_of_rank(call, 0, 4), [&](const Extents& extents) {
    const int64_t size = 2 * std::min(radius, extents[3]) + 1;
    return call
        .apply("LRN", {call.reshape(call.operand(0), {-1, extents[3], 1, 1})},
               {{"size", size},
                {"alpha", call.float_or("alpha", 1) * static_cast<double>(size)},
                {"beta", call.float_or("beta", 0.5)},
                {"bias", call.float_or("bias", 1)}})
        .constant;
  }));
}

/// Where the places of a resized axis lie in the input. The runtimes compute this in float32.
struct Sampling {
  Sampling(const Composer& call, int64_t from, int64_t to)
      : aligns(call.flag("align_corners")),
        shift(call.flag("half_pixel_centers") ? 0.5F : 0),
        scale(aligns && to > 1 ? static_cast<float>(from - 1) / static_cast<float>(to - 1)
                               : static_cast<float>(from) / static_cast<float>(to)),
        last(from - 1) {
    if (from == 0) fail("its input is empty");
  }

  float scaled(int64_t place) const { return (static_cast<float>(place) + shift) * scale; }
  int64_t within(float position) const { return std::clamp<int64_t>(static_cast<int64_t>(position), 0, last); }

  bool aligns;
  float shift;
  float scale;
  int64_t last;
};

Tensor nearest_along(const Composer& call, const Tensor& x, size_t axis, int64_t size) {
  const Sampling sampling(call, x.extents()[axis], size);
  Extents places = counting(0, size);
  for (int64_t& place : places) {
    place = sampling.within(sampling.aligns ? std::round(sampling.scaled(place)) : sampling.scaled(place));
  }
  return onnx::take(x, axis, places);
}

Tensor linear_along(const Composer& call, const Tensor& input, size_t axis, int64_t size) {
  using kernels::Arithmetic;
  using onnx::math::arithmetic;
  const Tensor x = onnx::math::convert(input, DType::kF32);
  const Sampling sampling(call, x.extents()[axis], size);
  Extents below(size);
  Extents above(size);
  std::vector<float> shares(size);
  for (int64_t place = 0; place < size; ++place) {
    const float position = sampling.scaled(place) - sampling.shift;
    below[place] = sampling.within(std::floor(position));
    above[place] = sampling.within(std::ceil(position));
    shares[place] = position - std::floor(position);
  }
  const Tensor base = onnx::take(x, axis, below);
  const Tensor rise = arithmetic(Arithmetic::kSub, onnx::take(x, axis, above), base);
  const Tensor share = onnx::math::along_axis(Tensor::of({size}, shares), axis, x.rank());
  return arithmetic(Arithmetic::kAdd, base, arithmetic(Arithmetic::kMul, rise, share));
}

void resize(Composer& call, DType dtype, Tensor (*along)(const Composer&, const Tensor&, size_t, int64_t)) {
  Shape shape = onnx::shape_of_rank(call, 0, 4);
  const Dims sizes = onnx::list_operand(call, 1).value_or(Dims(2));
  if (sizes.size() != 2) fail("it needs two sizes, not {}", sizes.size());
  if (call.node().op().domain == "tf" && call.flag("align_corners") && call.flag("half_pixel_centers")) {
    fail("it cannot both align the corners and center the pixels");
  }
  std::ranges::copy(sizes, shape.begin() + 1);
  call.set(call.make(dtype, shape, [&](const Extents& extents) {
    return along(call, along(call, call.tensor(0), 2, extents[2]), 1, extents[1]);
  }));
}

void resize_linearly(Composer& call) {
  const bool is_lite = call.node().op().domain == "tfl";
  if (is_lite && call.evaluates() && !is_float(call.dtype(0))) fail("interpolating integers is not implemented");
  resize(call, is_lite ? call.dtype(0) : DType::kF32, linear_along);
}

}  // namespace

Facts biased(const Composer& call, const Facts& x, const Facts& bias, int64_t axis) {
  std::optional<Shape> shape = x.type.shape;
  const size_t index = shape ? onnx::normalize_axis(axis, shape->size()) : 0;
  if (shape && bias.type.shape) (*shape)[index] = onnx::same_size((*shape)[index], element_count(*bias.type.shape));
  return call.make(x.type.dtype, std::move(shape), [&](const Extents& extents) {
    const Tensor along = onnx::math::along_axis(bias.constant.reshaped({extents[index]}), index, extents.size());
    return call.apply("Add", {x, Facts::of(along)}).constant;
  });
}

Meanings network_meanings() {
  return {
      {"BatchMatMul BatchMatMulV2 BatchMatMulV3", "BATCH_MATMUL", multiply_batches},
      {.tf = "LogSoftmax", .tfl = "LOG_SOFTMAX", .onnx = "LogSoftmax"},
      {"LRN", "LOCAL_RESPONSE_NORMALIZATION", normalize_locally},
      {"ResizeBilinear", "RESIZE_BILINEAR", resize_linearly, 0, OnCodes::kKeepsScale},
      {"ResizeNearestNeighbor", "RESIZE_NEAREST_NEIGHBOR",
       [](Composer& call) { resize(call, call.dtype(0), nearest_along); }, 0, OnCodes::kMoves},
      {"Softmax", "SOFTMAX", softmax},
  };
}

}  // namespace regraft::meanings
