#include "dialects/tflite/ops/layers.h"

#include <algorithm>
#include <cmath>

#include "dialects/meanings/windows.h"
#include "dialects/onnx/ops/operands.h"

namespace regraft::tfl {
namespace {

using namespace meanings;

Window window_of(const Composer& call, bool has_depth = false) {
  Window window{call.string_or("padding", "SAME"), {}, {}};
  for (const char* axis : {"d", "h", "w"}) {
    if (*axis == 'd' && !has_depth) continue;
    window.strides.push_back(call.int_or(std::string("stride_") + axis, 1));
    window.dilations.push_back(call.int_or(std::string("dilation_") + axis + "_factor", 1));
  }
  return window;
}

void set_biased(Composer& call, Facts y, size_t bias) {
  call.set(call.has_operand(bias) ? biased(call, y, call.operand(bias), -1) : std::move(y));
}

void conv_2d(Composer& call) {
  set_biased(call, convolve(call, call.operand(0), call.operand(1), {0, 3, 1, 2}, window_of(call)), 2);
}

void conv_3d(Composer& call) {
  set_biased(call, convolve(call, call.operand(0), call.operand(1), {4, 3, 0, 1, 2}, window_of(call, true)), 2);
}

/// The runtime goes by the shapes, and not by `depth_multiplier`.
void depthwise_conv_2d(Composer& call) {
  onnx::same_size(onnx::size_along(call, 1, 0), 1);
  set_biased(call, convolve(call, call.operand(0), call.operand(1), {3, 0, 1, 2}, window_of(call)), 2);
}

void transpose_conv(Composer& call, const Extents& filter_order) {
  const Window window = window_of(call, filter_order.size() == 5);
  std::optional<Dims> sizes = onnx::list_operand(call, 0);
  set_biased(call, convolve_transposed(call, call.operand(2), call.operand(1), filter_order, window, sizes), 3);
}

Facts pooled(const Composer& call, std::string_view op, const Facts& x) {
  return pool(call, op, x, {call.int_attribute("filter_height"), call.int_attribute("filter_width")}, window_of(call));
}

void l2_pool(Composer& call) {
  const Facts squares = call.apply("Mul", {call.operand(0), call.operand(0)});
  call.set(call.apply("Sqrt", {pooled(call, "AveragePool", squares)}));
}

/// The input counts as rows as long as those of the weights, whatever its shape.
void fully_connected(Composer& call) {
  const Shape weights = onnx::shape_of_rank(call, 1, 2);
  std::optional<Shape> shape = call.shape(0);
  const Dim rows = shape ? onnx::quotient(element_count(*shape), weights[1]) : Dim();
  if (!call.flag("keep_num_dims")) {
    shape = Shape{rows, weights[0]};
  } else if (shape) {
    onnx::same_size(onnx::size_along(call, 0, -1), weights[1]);
    shape->back() = weights[0];
  }
  const auto multiply = [&](const Extents&) {
    if (!is_float(call.dtype(0))) fail("it needs floats or quantized integers");
    const Facts x = call.reshape(call.operand(0), {rows, weights[1]});
    return call.apply("Gemm", {x, call.operand(1)}, {{"transB", int64_t{1}}}).constant;
  };
  set_biased(call, call.make(call.dtype(0), std::move(shape), multiply), 2);
}

void l2_normalization(Composer& call) {
  const Facts norms = call.apply("ReduceL2", {call.operand(0), list_of({-1})});
  call.set(call.apply("Div", {call.operand(0), call.map(norms, [](double norm) { return std::max(norm, 1e-6); })}));
}

/// The shape is an operand if that is a vector, and else an option, in which `[0]` means a scalar.
void reshape(Composer& call) {
  if (call.has_operand(1) && !call.shape(1)) return call.set_all(call.dtype(0));
  if (call.has_operand(1) && call.type(1).rank() == 1) {
    return call.set(reshaped_to(call, call.operand(0), call.operand(1)));
  }
  const Extents target = call.ints_or("new_shape");
  call.set(call.reshape(call.operand(0), target == Extents{0} ? Dims() : shape_of(target)));
}

/// Between floats and quantized integers, whose kernels evaluate it.
void convert(Composer& call, DType absent) { call.set(described(call.chosen_dtype({}, absent), call.shape(0))); }

}  // namespace

Meanings layer_meanings() {
  constexpr uint16_t kConverts = Op::kQuantizes | Op::kElementwise;
  return {
      {"", "AVERAGE_POOL_2D", [](Composer& call) { call.set(pooled(call, "AveragePool", call.operand(0))); }, 0,
       OnCodes::kKeepsScale},
      {"", "CONV_2D", conv_2d},
      {"", "CONV_3D", conv_3d},
      {"", "CONV_3D_TRANSPOSE",
       [](Composer& call) {
         transpose_conv(call, {4, 3, 0, 1, 2});
       },
       0, OnCodes::kComputes, 2},
      {"", "DEPTHWISE_CONV_2D", depthwise_conv_2d},
      {"", "DEQUANTIZE", [](Composer& call) { convert(call, DType::kF32); }, kConverts, OnCodes::kIgnores},
      {"", "FULLY_CONNECTED", fully_connected},
      {"", "L2_NORMALIZATION", l2_normalization},
      {"", "L2_POOL_2D", l2_pool},
      {"", "MAX_POOL_2D", [](Composer& call) { call.set(pooled(call, "MaxPool", call.operand(0))); }, 0,
       OnCodes::kMoves},
      {"", "QUANTIZE", [](Composer& call) { convert(call, DType::kUnknown); }, kConverts, OnCodes::kIgnores},
      {"", "RESHAPE", reshape, Op::kReshapes, OnCodes::kMoves},
      {"", "TRANSPOSE_CONV",
       [](Composer& call) {
         transpose_conv(call, {3, 0, 1, 2});
       },
       0, OnCodes::kComputes, 2},
      inferred("", "DENSIFY DYNAMIC_UPDATE_SLICE",
               [](Composer& call) { call.set(described(call.dtype(0), call.shape(0))); }),
  };
}

}  // namespace regraft::tfl
