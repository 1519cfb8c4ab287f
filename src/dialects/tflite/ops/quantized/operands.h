#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "ir/evaluation.h"
#include "kernels/fixed_functions.h"

// What the quantized kernels share. Whether a ratio of scales is formed in float or in double changes the last bits of
// a multiplier, so each kernel spells its ratio with the types that the reference kernel uses.

namespace regraft::tfl::quantized {

using kernels::fixed_scale;
using kernels::FixedScale;
using kernels::power_of_two;
using kernels::shifted_right;

struct Range {
  int32_t lowest;
  int32_t highest;

  int32_t clamp(int64_t value) const {
    return static_cast<int32_t>(std::min<int64_t>(std::max<int64_t>(value, lowest), highest));
  }

  /// The same of a whole real number. NaN gives the lowest.
  int32_t clamp_real(double value) const {
    return value > lowest ? static_cast<int32_t>(std::min<double>(value, highest)) : lowest;
  }
};

/// Throws an `Error` for a dtype that no kernel takes.
Range range_of(DType dtype);

/// How a tensor with one scale stores its numbers.
struct Encoding {
  DType dtype;
  float scale;
  int32_t zero_point;
  Range range;

  bool is_wide() const { return dtype == DType::kI16; }
};

/// These throw an `Error` unless the value has one positive scale and a zero point that its dtype holds.
Encoding operand_encoding(const Evaluation& call, size_t index);
Encoding result_encoding(const Evaluation& call);

/// The result's encoding, which must have the dtype of `input`.
Encoding result_encoding(const Evaluation& call, const Encoding& input);

/// The quantization of a value with these extents, which has one scale or one for each slice along its axis.
const Quantization& checked_quantization(const Value& value, const Extents& extents);

/// The stored numbers that lie between two real bounds, which may be infinite.
Range range_between(const Encoding& encoding, float lowest, float highest);

/// The stored numbers that the node's fused activation lets through.
Range activation_range(const Evaluation& call, const Encoding& result);

/// The stored numbers of an integer tensor of at most 32 bits, less `zero_point`.
std::vector<int32_t> widened(const Tensor& tensor, int32_t zero_point = 0);

/// Sets the result to these stored numbers.
void set_result(Evaluation& call, std::span<const int32_t> values);

int64_t result_size(const Evaluation& call);

/// `value * scale`, rounded twice. Like the reference kernels, it wraps where a scale above 1 overflows 32 bits.
inline int32_t scaled(int32_t value, FixedScale scale) {
  if (scale.shift < 31) {
    value = scale.shift < 0 ? 0 : static_cast<int32_t>(static_cast<uint32_t>(value) << (31 - scale.shift));
    scale.shift = 31;
  }
  return static_cast<int32_t>(kernels::rescale(value, scale));
}

}  // namespace regraft::tfl::quantized
