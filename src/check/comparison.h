#pragma once

#include <optional>
#include <string>

#include "check/interpreter.h"

namespace regraft {

inline constexpr double kDefaultTolerance = 1e-4;

struct Comparison {
  /// The first disagreement, ready to show; nothing if there is none.
  std::optional<std::string> difference;

  /// Of finite floats, as a share of the largest magnitude in their tensor.
  double largest_error = 0;
};

/// Names, order, dtypes, shapes, integers, strings, infinities and NaNs must agree. Another float may be off by
/// `tolerance` times the largest finite magnitude in the wanted tensor, or by 4 ulp of that if it is more.
/// Floats of 8 bits or fewer get no such allowance for their coarse steps. `noun` is what the difference calls a
/// tensor.
Comparison compare(const NamedTensors& wanted, const NamedTensors& got, double tolerance,
                   std::string_view noun = "the output");

/// False for a tensor that is empty or NaN throughout, which would agree with the results of almost any model.
bool says_something(const Tensor& tensor);

}  // namespace regraft
