#include "dialects/tflite/work.h"

#include "dialects/tflite/operators.h"
#include "ir/inference.h"

namespace regraft::tfl {
namespace {

/// The product of the sizes from axis `first` up to `end`, which is left out.
Dim count_of(const Value* value, size_t first = 0, size_t end = SIZE_MAX) {
  if (value == nullptr || !value->type.shape || value->type.shape->size() < first) return 0;
  const std::span<const Dim> shape = *value->type.shape;
  return element_count(shape.subspan(first, std::min(end, shape.size()) - first));
}

}  // namespace

Dim multiply_accumulates(const Node& node) {
  const Value* weights = node.operand(1);
  if (is_op(node, "CONV_2D") || is_op(node, "FULLY_CONNECTED")) return count_of(node.result()) * count_of(weights, 1);
  if (is_op(node, "DEPTHWISE_CONV_2D")) return count_of(node.result()) * count_of(weights, 1, 3);
  if (is_op(node, "TRANSPOSE_CONV")) return count_of(node.operand(2)) * count_of(weights, 0, 3);
  if (!is_op(node, "MAX_POOL_2D") && !is_op(node, "AVERAGE_POOL_2D")) return 0;
  const Call call(node);
  return count_of(node.result()) * call.int_attribute("filter_height") * call.int_attribute("filter_width");
}

}  // namespace regraft::tfl
