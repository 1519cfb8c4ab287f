// Recurrent layers. A run starts from the state that the operands hold, and the new state is not kept.

#include <algorithm>

#include "dialects/onnx/ops/structure/movement.h"
#include "dialects/onnx/ops/structure/operands.h"
#include "dialects/tflite/ops/layers.h"

namespace regraft::tfl {
namespace {

using namespace common;

/// The input's shape with this last size.
void set_last_size(Composer& call, Dim size) {
  std::optional<Shape> shape = call.shape(0);
  if (shape && shape->size() < 2) fail("its input must have rank 2 or more");
  if (shape) shape->back() = size;
  call.set(described(call.chosen_dtype({}, call.dtype(0)), std::move(shape)));
}

}  // namespace

Meanings recurrent_meanings() {
  return {
      inferred("", "UNIDIRECTIONAL_SEQUENCE_LSTM",
               [](Composer& call) { set_last_size(call, onnx::size_along(call, 8, 1)); }),
      inferred("", "RNN UNIDIRECTIONAL_SEQUENCE_RNN",
               [](Composer& call) { set_last_size(call, onnx::size_along(call, 1, 0)); }),
      inferred("", "SVDF",
               [](Composer& call) {
                 set_last_size(call, onnx::quotient(onnx::size_along(call, 1, 0), call.int_attribute("rank")));
               }),
  };
}

}  // namespace regraft::tfl
