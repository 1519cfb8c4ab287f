#pragma once

#include <cstdint>

#include "ir/inference.h"

namespace regraft::tfl {

/// The operands of an LSTM. Those of a gate are at these offsets plus the gate's number.
enum LstmOperand : uint8_t {
  kWeights = 1,
  kRecurrentWeights = 5,
  kPeepholes = 9,  ///< The cell gate has none.
  kBiases = 12,
  kProjection = 16,
  kProjectionBias = 17,
  kOutputState = 18,
  kCellState = 19,
  kNormalizations = 20,
};
enum Gate : uint8_t { kInputGate, kForgetGate, kCellGate, kOutputGate };

/// Throws an `Error` if another operator uses the state too, since an evaluation does not update it.
void require_own_state(const Call& call, size_t operand);

}  // namespace regraft::tfl
