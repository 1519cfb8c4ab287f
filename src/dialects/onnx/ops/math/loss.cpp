#include "dialects/onnx/ops/math/broadcast.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/math/scan.h"
#include "dialects/onnx/ops/math/tables.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx::math {
namespace {

void infer_loss(Inference& call) {
  const DType dtype = common_dtype(call, {0, 2}, Domain::kFloat);
  common_dtype(call, {1}, Domain::kInteger);
  require_least_rank(call, 0, 2);
  std::optional<Shape> samples = call.shape(0);
  if (samples) {
    require_shape(call, 2, {(*samples)[1]});
    samples->erase(samples->begin() + 1);
    require_shape(call, 1, *samples);
  }
  const std::string reduction = call.string_attribute("reduction");
  if (reduction != "none" && reduction != "sum" && reduction != "mean")
    fail("'{}' is no reduction", printable(reduction));
  call.set_tensor(0, dtype, reduction == "none" ? samples : Shape());
  call.set_tensor(1, dtype, call.shape(0));
}

void set_loss(Evaluation& call, const Reals& log_probabilities) {
  const Tensor& labels = call.tensor(1);
  if (labels.size() > 0 && log_probabilities.size() == 0) fail("there are no classes");
  const bool ignores = call.has_attribute("ignore_index");
  const int64_t ignored = ignores ? call.int_attribute("ignore_index") : 0;
  RealBuffer losses(labels.extents());
  double total = 0;
  double total_weight = 0;
  for_each_lane(log_probabilities.extents(), 1, 2, [&](const Lane& classes) {
    const int64_t label = labels.integer(classes.number);
    if (ignores && label == ignored) return;
    if (label < 0 || label >= classes.length) fail("the label {} is out of range", label);
    const double weight = call.has_operand(2) ? call.tensor(2).number(label) : 1;
    total += losses[classes.number] = -weight * log_probabilities[classes[label]];
    total_weight += weight;
  });
  const std::string reduction = call.string_attribute("reduction");
  if (reduction == "none") return set_converted(call, 0, losses.tensor());
  if (reduction == "mean" && total_weight == 0) fail("the mean of no elements is undefined");
  set_converted(call, 0, Tensor::scalar(DType::kF64, reduction == "mean" ? total / total_weight : total));
}

void evaluate_likelihood_loss(Evaluation& call) { set_loss(call, Reals(call.tensor(0))); }

void evaluate_cross_entropy_loss(Evaluation& call) {
  const Tensor log_probabilities = log_softmax(call.tensor(0), 1, 2);
  set_loss(call, Reals(log_probabilities));
  set_converted(call, 1, log_probabilities);
}

}  // namespace

Table loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", infer_loss, evaluate_likelihood_loss},
      {"SoftmaxCrossEntropyLoss", infer_loss, evaluate_cross_entropy_loss},
  };
}

}  // namespace regraft::onnx::math
