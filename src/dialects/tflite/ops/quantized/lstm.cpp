// The LSTM with int8 inputs and weights and an int16 cell.

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <array>
#include <cmath>

#include "dialects/tflite/ops/lstm_operands.h"
#include "dialects/tflite/ops/quantized/families.h"
#include "dialects/tflite/ops/quantized/operands.h"
#include "support/error.h"

namespace regraft::tfl::quantized {
namespace {

constexpr Range kInt16{-32768, 32767};

/// A gate's sum counts in units of 2^-12.
constexpr int kGateIntegerBits = 3;
constexpr float kGateScale = 0x1p-12F;

template <int kIntegerBits>
int32_t tanh_of(int32_t value) {
  return gemmlowp::tanh(gemmlowp::FixedPoint<int16_t, kIntegerBits>::FromRaw(static_cast<int16_t>(value))).raw();
}

int32_t logistic_of(int32_t value) {
  return gemmlowp::logistic(gemmlowp::FixedPoint<int16_t, kGateIntegerBits>::FromRaw(static_cast<int16_t>(value)))
      .raw();
}

/// By the number of integer bits.
constexpr std::array kTanhs{tanh_of<0>, tanh_of<1>, tanh_of<2>, tanh_of<3>, tanh_of<4>, tanh_of<5>, tanh_of<6>};

/// A matrix of weights, and what its products with a row of `source` add to a gate's sums.
class Product {
 public:
  Product(const Evaluation& call, size_t weights, const Encoding& source, const Extents& extents)
      : weights_(widened(call.tensor(weights))),
        zero_point_(source.zero_point),
        scale_(fixed_scale(operand_encoding(call, weights).scale * source.scale / kGateScale)) {
    if (call.tensor(weights).extents() != extents || call.tensor(weights).dtype() != DType::kI8) {
      fail("operand {} must be i8{}", weights, to_string(shape_of(extents)));
    }
  }

  int32_t of(std::span<const int32_t> row, int64_t cell, int64_t bias) const {
    for (size_t i = 0; i < row.size(); ++i) bias += (row[i] - zero_point_) * weights_[cell * row.size() + i];
    return scaled(static_cast<int32_t>(bias), scale_);
  }

 private:
  std::vector<int32_t> weights_;
  int32_t zero_point_;
  FixedScale scale_;
};

class GateSums {
 public:
  GateSums(const Evaluation& call, size_t gate, int64_t cells)
      : input_(call, kWeights + gate, operand_encoding(call, 0), {cells, call.tensor(0).extents().back()}),
        recurrent_(call, kRecurrentWeights + gate, operand_encoding(call, kOutputState), {cells, cells}),
        biases_(widened(call.tensor(kBiases + gate).reshaped({cells}))) {}

  int32_t of(std::span<const int32_t> x, std::span<const int32_t> state, int64_t cell) const {
    return kInt16.clamp(int64_t{kInt16.clamp(input_.of(x, cell, biases_[cell]))} + recurrent_.of(state, cell, 0));
  }

 private:
  Product input_;
  Product recurrent_;
  std::vector<int32_t> biases_;
};

/// How the cell's output is stored before any projection, which only an inner tensor tells.
const Quantization& hidden_quantization(const Evaluation& call) {
  const auto* type = std::get_if<Type>(call.node().find_attribute("intermediate4"));
  const Quantization* found = type != nullptr ? type->quantization.get() : nullptr;
  if (found == nullptr || found->scales.size() != 1 || found->zero_points.size() != 1 ||
      call.has_attribute("intermediate5")) {
    fail("it needs five inner tensors, the last of them quantized");
  }
  return *found;
}

void require_plain(const Evaluation& call) {
  const bool is_int8 = call.tensor(0).dtype() == DType::kI8 && call.tensor(kCellState).dtype() == DType::kI16;
  if (!is_int8 || call.tensor(0).rank() != 3 || call.has_operand(kPeepholes + 1) || call.has_operand(kProjection) ||
      call.has_operand(kNormalizations + 1)) {
    fail("only the int8 form without peepholes, projection and normalization is implemented");
  }
  for (const size_t state : {kOutputState, kCellState}) require_own_state(call, state);
}

void lstm(Evaluation& call) {
  require_plain(call);
  const Extents extents = call.result_extents();
  if (result_size(call) == 0) return set_result(call, {});
  const bool time_major = call.int_attribute("time_major") != 0;
  const int64_t batch = extents[time_major ? 1 : 0];
  const int64_t times = extents[time_major ? 0 : 1];
  const int64_t cells = extents[2];
  const int64_t depth = call.tensor(0).extents()[2];

  const bool is_coupled = !call.has_operand(kWeights);
  const GateSums admit(call, is_coupled ? kForgetGate : kInputGate, cells);
  const GateSums forget(call, kForgetGate, cells);
  const GateSums news(call, kCellGate, cells);
  const GateSums emit(call, kOutputGate, cells);
  const float cell_scale = operand_encoding(call, kCellState).scale;
  const int integer_bits = 15 + power_of_two(cell_scale).value_or(0);
  if (integer_bits < 0 || integer_bits >= std::ssize(kTanhs)) fail("its cell's scale must be from 2^-15 to 2^-9");
  const int32_t clip =
      kInt16.clamp_real(std::trunc(static_cast<float>(call.float_attribute("cell_clip")) / cell_scale));
  const Range cell_range = clip > 0 ? Range{-clip, clip} : kInt16;
  const Quantization& hidden = hidden_quantization(call);
  const FixedScale hidden_scale = fixed_scale(static_cast<float>(0x1p-30 / hidden.scales[0]));

  const std::vector<int32_t> inputs = widened(call.tensor(0));
  const std::vector<int32_t> first_outputs = widened(call.tensor(kOutputState).reshaped({batch, cells}));
  std::vector<int32_t> cell_states = widened(call.tensor(kCellState).reshaped({batch, cells}));
  std::vector<int32_t> outputs(result_size(call));
  for (int64_t item = 0; item < batch; ++item) {
    std::span<const int32_t> state = std::span(first_outputs).subspan(item * cells, cells);
    for (int64_t time = 0; time < times; ++time) {
      const int64_t row = time_major ? time * batch + item : item * times + time;
      const std::span<const int32_t> x = std::span(inputs).subspan(row * depth, depth);
      for (int64_t i = 0; i < cells; ++i) {
        const int32_t kept = logistic_of(forget.of(x, state, i));
        const int32_t admitted = is_coupled ? kInt16.highest - kept : logistic_of(admit.of(x, state, i));
        const int32_t added = admitted * tanh_of<kGateIntegerBits>(news.of(x, state, i));
        int32_t& cell = cell_states[item * cells + i];
        cell = cell_range.clamp(shifted_right(kept * cell, 15) + shifted_right(added, 15 + integer_bits));
        const int32_t output = logistic_of(emit.of(x, state, i)) * kTanhs[integer_bits](cell);
        outputs[row * cells + i] =
            range_of(DType::kI8).clamp(scaled(output, hidden_scale) + int64_t{kInt16.clamp(hidden.zero_points[0])});
      }
      state = std::span(outputs).subspan(row * cells, cells);
    }
  }
  set_result(call, outputs);
}

}  // namespace

std::span<const NamedKernel> lstm_kernels() {
  static constexpr NamedKernel kKernels[] = {{"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm}};
  return kKernels;
}

}  // namespace regraft::tfl::quantized
