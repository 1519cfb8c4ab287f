#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/axes.h"
#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/reduce.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"

namespace regraft::onnx::math {
namespace {

using kernels::Arithmetic;

Tensor mean_square(const Tensor& x, const Extents& kept) {
  return mean_over(map_reals(x, [](double value) { return value * value; }), kept);
}

/// Over the axes where `kept` has a 1, as doubles.
struct Moments {
  Moments(const Tensor& x, const Extents& kept)
      : mean(mean_over(x, kept)),
        centered(combine_as<double>(x, mean, std::minus<>())),
        variance(mean_square(centered, kept)) {}

  Tensor mean;
  Tensor centered;
  Tensor variance;
};

Tensor inverse_deviation(const Call& call, const Tensor& variance) {
  return map_reals(variance,
                   [epsilon = call.float_attribute("epsilon")](double v) { return 1 / std::sqrt(v + epsilon); });
}

Tensor times(const Tensor& a, const Tensor& b) { return arithmetic(Arithmetic::kMul, a, b); }
Tensor plus(const Tensor& a, const Tensor& b) { return arithmetic(Arithmetic::kAdd, a, b); }

/// Applies operands 1 and 2, which hold a value for each slice of `x` along axis 1.
Tensor scale_and_shift(const Evaluation& call, const Tensor& x) {
  return plus(times(x, along_axis(call.tensor(1), 1, x.rank())), along_axis(call.tensor(2), 1, x.rank()));
}

/// `x` with mean 0 and variance 1 over each of `count` equal parts of each image, as [images, count, rest].
Tensor standardize_parts(const Call& call, const Tensor& x, int64_t count) {
  const int64_t images = x.extents()[0];
  const Moments moments(x.reshaped({images, count, x.size() / images / count}), {images, count, 1});
  return times(moments.centered, inverse_deviation(call, moments.variance));
}

Dim channels_of(const Inference& call) {
  require_least_rank(call, 0, 2);
  const std::optional<Shape>& shape = call.shape(0);
  return shape ? (*shape)[1] : Dim();
}

void infer_batch_normalization(Inference& call) {
  const Dim channels = call.type(0).rank() == 1 ? 1 : channels_of(call);
  for (size_t i = 1; i <= 4; ++i) require_shape(call, i, {channels});
  common_dtype(call, {1, 2}, Domain::kFloat);
  const DType statistics = common_dtype(call, {3, 4}, Domain::kFloat);
  infer_like_operand<Domain::kFloat>(call);
  for (size_t i = 1; i < call.result_count(); ++i) call.set_tensor(i, statistics, Shape{channels});
}

void update_statistic(Evaluation& call, size_t result, const Tensor& current) {
  const auto blend = [momentum = call.float_attribute("momentum")](double old, double now) {
    return old * momentum + now * (1 - momentum);
  };
  set_converted(call, result, combine_as<double>(call.tensor(result + 2), current.reshaped({current.size()}), blend));
}

void evaluate_batch_normalization(Evaluation& call) {
  const bool trains = call.version() >= 14 && call.int_attribute("training_mode") != 0;
  for (size_t i = trains ? 3 : 1; i < call.result_count(); ++i) {
    if (call.has_result(i)) fail("result {} needs the training mode of version 14", i);
  }
  Tensor x = call.tensor(0);
  if (x.rank() == 1) x = x.reshaped({x.size(), 1});
  Extents kept(x.rank(), 1);
  kept[1] = x.extents()[1];
  if (!trains) {
    const Tensor centered = arithmetic(Arithmetic::kSub, x, call.tensor(3).reshaped(kept));
    const Tensor factor = inverse_deviation(call, call.tensor(4).reshaped(kept));
    return set_converted(call, 0, scale_and_shift(call, times(centered, factor)));
  }
  const Moments moments(x, kept);
  set_converted(call, 0, scale_and_shift(call, times(moments.centered, inverse_deviation(call, moments.variance))));
  update_statistic(call, 1, moments.mean);
  update_statistic(call, 2, moments.variance);
}

void infer_scaled_by(Inference& call, Dim count) {
  require_shape(call, 1, {count});
  require_shape(call, 2, {count});
  call.set_tensor(0, common_dtype(call, Domain::kFloat), call.shape(0));
}

void infer_instance_normalization(Inference& call) { infer_scaled_by(call, channels_of(call)); }

void evaluate_instance_normalization(Evaluation& call) {
  if (set_if_empty(call)) return;
  const Tensor& x = call.tensor(0);
  set_converted(call, 0, scale_and_shift(call, standardize_parts(call, x, x.extents()[1])));
}

/// Version 18 has a scale and a bias for each group, and version 21 for each channel.
void infer_group_normalization(Inference& call) {
  const Dim channels = channels_of(call);
  const int64_t groups = call.int_attribute("num_groups");
  if (groups < 1 || (channels.is_static() && channels.value() % groups != 0)) {
    fail("{} channels do not make {} groups", to_string(channels), groups);
  }
  infer_scaled_by(call, call.version() < 21 ? groups : channels);
}

void evaluate_group_normalization(Evaluation& call) {
  if (set_if_empty(call)) return;
  const Tensor& x = call.tensor(0);
  const Tensor y = standardize_parts(call, x, call.int_attribute("num_groups"));
  set_converted(call, 0, scale_and_shift(call, call.version() < 21 ? y : y.reshaped(x.extents())));
}

/// With a 1 for each axis from the node's `axis` on.
template <typename Sizes>
Sizes before_axis(const Call& call, Sizes sizes) {
  std::fill(sizes.begin() + normalize_axis(call.int_attribute("axis"), sizes.size()), sizes.end(), 1);
  return sizes;
}

void infer_layer_normalization(Inference& call) {
  const std::optional<Shape>& shape = call.shape(0);
  require_broadcasts_to(call, 1, shape);
  require_broadcasts_to(call, 2, shape);
  common_dtype(call, {1, 2}, Domain::kFloat);
  infer_like_operand<Domain::kFloat>(call);
  if (shape) normalize_axis(call.int_attribute("axis"), shape->size());
  for (size_t i = 1; i < call.result_count(); ++i) {
    call.set_tensor(i, dtype_attribute(call, "stash_type"), shape ? std::optional(before_axis(call, *shape)) : shape);
  }
}

void evaluate_layer_normalization(Evaluation& call) {
  if (set_if_empty(call)) return;
  const Moments moments(call.tensor(0), before_axis(call, call.tensor(0).extents()));
  const Tensor factor = inverse_deviation(call, moments.variance);
  const Tensor y = times(times(moments.centered, factor), call.tensor(1));
  set_converted(call, 0, call.has_operand(2) ? plus(y, call.tensor(2)) : y);
  set_converted(call, 1, moments.mean);
  set_converted(call, 2, factor);
}

void infer_rms_normalization(Inference& call) {
  infer_layer_normalization(call);
  call.set_tensor(0, call.dtype(1), call.shape(0));
}

void evaluate_rms_normalization(Evaluation& call) {
  if (set_if_empty(call)) return;
  const Tensor& x = call.tensor(0);
  const Tensor factor = inverse_deviation(call, mean_square(x, before_axis(call, x.extents())));
  set_converted(call, 0, times(times(factor, x), call.tensor(1)));
}

void evaluate_mean_variance_normalization(Evaluation& call) {
  if (set_if_empty(call)) return;
  const std::vector<int64_t> axes = call.ints_attribute("axes");
  Extents kept = axes.empty() ? Extents() : call.tensor(0).extents();
  for (const size_t axis : normalize_axes(axes, kept.size())) kept[axis] = 1;
  const Moments moments(call.tensor(0), kept);
  const auto divide = [epsilon = call.float_attribute("epsilon")](double centered, double variance) {
    return centered / (std::sqrt(variance) + epsilon);
  };
  set_converted(call, 0, combine_as<double>(moments.centered, moments.variance, divide));
}

void infer_lrn(Inference& call) {
  require_least_rank(call, 0, 2);
  if (call.int_attribute("size") < 1) fail("the attribute 'size' must be positive");
  infer_like_operand<Domain::kFloat>(call);
}

void evaluate_lrn(Evaluation& call) {
  const int64_t size = call.int_attribute("size");
  const double weight = call.float_attribute("alpha") / static_cast<double>(size);
  const double bias = call.float_attribute("bias");
  const double beta = call.float_attribute("beta");
  const Reals x(call.tensor(0));
  RealBuffer y(x.extents());
  for_each_lane(x.extents(), 1, 2, [&](const Lane& lane) {
    for (int64_t channel = 0; channel < lane.length; ++channel) {
      const int64_t last = std::min(channel + size / 2, lane.length - 1);
      double squares = 0;
      for (int64_t i = std::max<int64_t>(channel - (size - 1) / 2, 0); i <= last; ++i)
        squares += x[lane[i]] * x[lane[i]];
      y[lane[channel]] = x[lane[channel]] / std::pow(bias + weight * squares, beta);
    }
  });
  set_converted(call, 0, y.tensor());
}

}  // namespace

Table normalization_operators() {
  return {
      {"BatchNormalization", infer_batch_normalization, evaluate_batch_normalization},
      {"GroupNormalization", infer_group_normalization, evaluate_group_normalization},
      {"InstanceNormalization", infer_instance_normalization, evaluate_instance_normalization},
      {"LRN", infer_lrn, evaluate_lrn},
      {"LayerNormalization", infer_layer_normalization, evaluate_layer_normalization},
      {"MeanVarianceNormalization", infer_like_operand<Domain::kFloat>, evaluate_mean_variance_normalization},
      {"RMSNormalization", infer_rms_normalization, evaluate_rms_normalization},
  };
}

}  // namespace regraft::onnx::math
