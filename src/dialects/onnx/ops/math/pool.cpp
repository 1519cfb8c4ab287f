#include <cmath>

#include "dialects/onnx/ops/axes.h"
#include "dialects/onnx/ops/disputes.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/reduce.h"
#include "dialects/onnx/ops/math/tables.h"
#include "dialects/onnx/ops/math/window.h"
#include "support/error.h"

namespace regraft::onnx::math {
namespace {

using kernels::Arithmetic;

template <Domain kDomain>
void infer_pool(Inference& call) {
  const Shape kernel = shape_of(call.ints_attribute("kernel_shape"));
  if (kernel.empty()) fail("the attribute 'kernel_shape' is empty");
  Shape shape = shape_of_rank(call, 0, kernel.size() + 2);
  const std::vector<WindowAxis> window = window_of(call, WindowKind::kPool, std::span(shape).subspan(2), kernel);
  for (size_t i = 0; i < window.size(); ++i) shape[i + 2] = window[i].places;
  call.set_tensor(1, DType::kI64, shape);
  call.set_tensor(0, common_dtype(call, kDomain), std::move(shape));
}

std::vector<WindowAxis> pool_window(const Evaluation& call) {
  return window_of(call, WindowKind::kPool, shape_of(std::span(call.tensor(0).extents()).subspan(2)),
                   shape_of(call.ints_attribute("kernel_shape")));
}

/// Calls `visit` with the index of each element of the input and that of each result that it counts for.
template <typename Visit>
void for_each_pair(const Evaluation& call, const Visit& visit) {
  const Extents& extents = call.tensor(0).extents();
  const int64_t pixels = extent_product(extents, 2, extents.size());
  const int64_t places = extent_product(call.result_extents(), 2, extents.size());
  const std::vector<WindowAxis> window = pool_window(call);
  const std::vector<Overlap> overlaps = overlaps_of(window);
  for (int64_t plane = 0; plane < extents[0] * extents[1]; ++plane) {
    for (const Overlap& overlap : overlaps) {
      for (int64_t i = 0; i < overlap.length; ++i) {
        visit(plane * pixels + overlap.pixel + i * window.back().stride, plane * places + overlap.place + i);
      }
    }
  }
}

Tensor window_sums(const Evaluation& call, const Reals& x) {
  RealBuffer sums(call.result_extents());
  for_each_pair(call, [&](int64_t from, int64_t to) { sums[to] += x[from]; });
  return sums.tensor();
}

/// For each place along the axis, how many taps lie on the image or, if that counts, on its padding.
Tensor tap_counts(const WindowAxis& axis, bool counts_padding, bool counts_overhang) {
  if (counts_overhang) return Tensor::scalar(DType::kF64, static_cast<double>(axis.kernel.value())).reshaped({1});
  const Dim first = counts_padding ? 0 : axis.before;
  const Dim end = axis.before + axis.image + (counts_padding ? axis.after : 0);
  RealBuffer counts({axis.places.value()});
  for (int64_t place = 0; place < counts.size(); ++place) {
    const Dim start = Dim(place) * axis.stride;
    const Dim count =
        min(ceil_div(end - start, axis.dilation), axis.kernel) - max(ceil_div(first - start, axis.dilation), 0);
    if (count.lowest() < 1) fail("the mean of no elements is undefined");
    counts[place] = static_cast<double>(count.value());
  }
  return counts.tensor();
}

/// Whether the result is empty, and then set.
bool is_settled(Evaluation& call) {
  if (!call.result_type().extents()) fail("runtimes differ on the windows that this padding gives");
  return set_if_empty(call);
}

void evaluate_average_pool(Evaluation& call) {
  if (is_settled(call)) return;
  Tensor y = window_sums(call, Reals(call.tensor(0)));
  const bool counts_padding = call.int_attribute("count_include_pad") != 0;
  const std::vector<WindowAxis> window = pool_window(call);
  for (size_t i = 0; i < window.size(); ++i) {
    y = arithmetic(Arithmetic::kDiv, y,
                   along_axis(tap_counts(window[i], counts_padding, counts_overhang(call.node())), i, window.size()));
  }
  set_converted(call, 0, y);
}

void evaluate_lp_pool(Evaluation& call) {
  if (is_settled(call)) return;
  const auto power = static_cast<double>(call.int_attribute("p"));
  if (power <= 0) fail("the attribute 'p' must be positive");
  const Reals powers(map_reals(call.tensor(0), [power](double x) { return std::pow(std::fabs(x), power); }));
  set_converted(call, 0,
                map_reals(window_sums(call, powers), [power](double sum) { return std::pow(sum, 1 / power); }));
}

/// Renumbers an element so that its spatial axes count in column-major order.
int64_t column_major(int64_t index, const Extents& extents) {
  int64_t within = 0;
  for (size_t axis = extents.size() - 1; axis >= 2; --axis) {
    within = within * extents[axis] + index % extents[axis];
    index /= extents[axis];
  }
  return index * extent_product(extents, 2, extents.size()) + within;
}

void evaluate_max_pool(Evaluation& call) {
  if (is_settled(call)) return;
  if (is_integer(call.tensor(0).dtype()) && bit_width(call.tensor(0).dtype()) > 32) fail("the input is too wide");
  require_ordered(call.tensor(0));
  const Reals x(call.tensor(0));
  RealBuffer y(call.result_extents());
  std::vector<int64_t> sources(y.size(), -1);
  for_each_pair(call, [&](int64_t from, int64_t to) {
    if (sources[to] < 0 || x[from] > x[sources[to]]) sources[to] = from;
  });
  const bool renumbers = call.has_result(1) && call.int_attribute("storage_order") != 0;
  for (int64_t i = 0; i < y.size(); ++i) {
    if (sources[i] < 0 || x[sources[i]] == -HUGE_VAL) fail("runtimes differ on a window without a finite element");
    y[i] = x[sources[i]];
    if (renumbers) sources[i] = column_major(sources[i], x.extents());
  }
  set_converted(call, 0, y.tensor());
  if (call.has_result(1)) call.set(1, Tensor::of(call.result_extents(), sources));
}

}  // namespace

Table pool_operators() {
  return {
      {"AveragePool", infer_pool<Domain::kFloat>, evaluate_average_pool},
      {"LpPool", infer_pool<Domain::kFloat>, evaluate_lp_pool},
      {"MaxPool", infer_pool<Domain::kNumber>, evaluate_max_pool},
  };
}

}  // namespace regraft::onnx::math
