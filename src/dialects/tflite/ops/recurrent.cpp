// Recurrent layers. A run starts from the state that the operands hold, and the new state is not kept.

#include <algorithm>

#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/movement.h"
#include "dialects/tflite/ops/layers.h"
#include "dialects/tflite/ops/lstm_operands.h"

namespace regraft::tfl {
namespace {

using namespace meanings;

Facts product(const Composer& call, const Facts& x, size_t weights) {
  return call.apply("Gemm", {x, call.operand(weights)}, {{"transB", int64_t{1}}});
}

Facts with_bias(const Composer& call, const Facts& x, size_t bias) {
  return call.has_operand(bias) ? biased(call, x, call.operand(bias), -1) : x;
}

Facts squashed(const Composer& call, const Facts& x) {
  const std::string activation = call.string_or("fused_activation_function", "NONE");
  return activation == "TANH" ? call.apply("Tanh", {x}) : activated(call, x, activation);
}

Facts clipped(const Composer& call, const Facts& x, std::string_view attribute) {
  const double bound = call.float_or(attribute, 0);
  return bound > 0 ? call.map(x, [bound](double value) { return std::clamp(value, -bound, bound); }) : x;
}

/// A row for each item of the batch.
Facts first_state(const Composer& call, size_t operand, Dim width) {
  require_own_state(call, operand);
  return call.reshape(call.operand(operand), {-1, width});
}

class Lstm {
 public:
  explicit Lstm(const Composer& call)
      : call_(call),
        output_(first_state(call, kOutputState, onnx::size_along(call, kRecurrentWeights + 3, 1))),
        cell_(first_state(call, kCellState, onnx::size_along(call, kRecurrentWeights + 3, 0))) {
    if (call.flag("diagonal_recurrent_tensors")) fail("diagonal recurrent weights are not implemented");
  }

  const Facts& step(const Facts& x) {
    const Facts forget = call_.apply("Sigmoid", {gate(x, kForgetGate)});
    const Facts admit = call_.has_operand(kWeights) ? call_.apply("Sigmoid", {gate(x, kInputGate)})
                                                    : call_.map(forget, [](double share) { return 1 - share; });
    const Facts news = call_.apply("Mul", {admit, squashed(call_, gate(x, kCellGate))});
    cell_ = clipped(call_, call_.apply("Add", {call_.apply("Mul", {forget, cell_}), news}), "cell_clip");
    output_ = call_.apply("Mul", {call_.apply("Sigmoid", {gate(x, kOutputGate)}), squashed(call_, cell_)});
    if (call_.has_operand(kProjection)) {
      output_ = clipped(call_, with_bias(call_, product(call_, output_, kProjection), kProjectionBias), "proj_clip");
    }
    return output_;
  }

 private:
  Facts gate(const Facts& x, size_t number) const {
    Facts sum =
        call_.apply("Add", {product(call_, x, kWeights + number), product(call_, output_, kRecurrentWeights + number)});
    const size_t peephole = kPeepholes + std::min<size_t>(number, 2);
    if (number != kCellGate && call_.has_operand(peephole)) {
      sum = call_.apply("Add", {sum, call_.apply("Mul", {cell_, call_.operand(peephole)})});
    }
    if (call_.has_operand(kNormalizations + number)) {
      sum = call_.apply("LayerNormalization", {sum, call_.operand(kNormalizations + number)}, {{"epsilon", 1e-8}});
    }
    return with_bias(call_, sum, kBiases + number);
  }

  const Composer& call_;
  Facts output_;
  Facts cell_;
};

/// Joins what `step` makes of the input at each time.
Tensor unrolled(const Composer& call, FunctionRef<Facts(const Facts&)> step) {
  const Tensor& input = call.tensor(0);
  if (input.rank() == 2) return step(call.operand(0)).constant;
  const int64_t time = call.flag("time_major") ? 0 : 1;
  std::vector<Tensor> outputs(input.extents()[time]);
  for (int64_t i = 0; i < std::ssize(outputs); ++i) {
    outputs[i] = step(Facts::of(onnx::pick_along(input, time, i))).constant;
  }
  return onnx::stack(std::move(outputs), time);
}

/// The result has the input's shape with another last size.
void set_sequence(Composer& call, Dim width, FunctionRef<Tensor(const Extents&)> compute) {
  onnx::math::require_least_rank(call, 0, 2);
  std::optional<Shape> shape = call.shape(0);
  if (shape) shape->back() = width;
  call.set(call.make(call.dtype(0), std::move(shape), compute));
}

void lstm(Composer& call) {
  if (call.string_or("kernel_type", "FULL") != "FULL") return call.refuse(DType::kUnknown, "the basic kernel");
  const Dim width = onnx::size_along(call, kRecurrentWeights + 3, call.flag("diagonal_recurrent_tensors") ? 0 : 1);
  set_sequence(call, width, [&](const Extents&) {
    Lstm cell(call);
    return unrolled(call, [&](const Facts& x) { return cell.step(x); });
  });
}

void rnn(Composer& call) {
  const Dim width = onnx::size_along(call, 1, 0);
  set_sequence(call, width, [&](const Extents&) {
    Facts state = first_state(call, 4, width);
    return unrolled(call, [&](const Facts& x) {
      return state =
                 squashed(call, with_bias(call, call.apply("Add", {product(call, x, 1), product(call, state, 2)}), 3));
    });
  });
}

/// Each filter keeps its latest responses, and weighs them over time.
void svdf(Composer& call) {
  const Shape time_weights = onnx::shape_of_rank(call, 2, 2);
  const int64_t rank = call.int_attribute("rank");
  if (rank < 1) fail("its rank must be positive");
  const Dim units = onnx::quotient(time_weights[0], rank);
  set_sequence(call, units, [&](const Extents& extents) {
    const Dims memory{extents[0], time_weights[0], time_weights[1]};
    const Facts state = call.reshape(first_state(call, 4, time_weights[1]), memory);
    const Facts kept = call.apply("Slice", {state, list_of({1}), list_of({memory[2]}), list_of({2})});
    const Facts latest = call.reshape(product(call, call.operand(0), 1), {memory[0], memory[1], 1});
    const Facts terms =
        call.apply("Mul", {call.apply("Concat", {kept, latest}, {{"axis", int64_t{2}}}), call.operand(2)});
    const Facts sums = call.apply("ReduceSum", {call.reshape(terms, {memory[0], units, -1}), list_of({2})},
                                  {{"keepdims", int64_t{0}}});
    return squashed(call, with_bias(call, sums, 3)).constant;
  });
}

/// The runtime fills a state of int8 with its zero point, and any other with zeros.
void blank_state(Composer& call) {
  const Value* state = call.node().result();
  if (state == nullptr || !state->declared) return;
  const Type& type = *state->declared;
  call.set(call.make(type.dtype, type.shape, [&](const Extents& extents) {
    const bool is_offset = type.dtype == DType::kI8 && type.quantization && !type.quantization->zero_points.empty();
    return Tensor::splat(Tensor::scalar(type.dtype, is_offset ? type.quantization->zero_points[0] : 0), extents);
  }));
}

}  // namespace

void require_own_state(const Call& call, size_t operand) {
  const Value* state = call.node().operand(operand);
  if (state != nullptr && state->uses().size() > 1) fail("a state that operators share is not implemented");
}

Meanings recurrent_meanings() {
  return {
      {"", "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", lstm},
      {"", "RNN UNIDIRECTIONAL_SEQUENCE_RNN", rnn},
      {"", "SVDF", svdf},
      {"", "VARIABLE", blank_state, 0, OnCodes::kIgnores},
  };
}

}  // namespace regraft::tfl
