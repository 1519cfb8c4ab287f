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

/// The absolute one between two elements. Infinite if the shapes differ, or if only one of two is NaN or infinite.
double largest_difference(const Tensor& first, const Tensor& second);

/// The largest absolute difference between finite floats; infinite if anything else differs.
double distance(const NamedTensors& a, const NamedTensors& b);

/// Of the finite floats, without the fill of a mask.
double largest_magnitude(const NamedTensors& tensors);

/// With each float a rounding step up or down, as `seed` decides.
Tensor nudged(const Tensor& tensor, uint32_t seed);

/// False for a tensor that is empty or NaN throughout, which would agree with the results of almost any model.
bool says_something(const Tensor& tensor);

}  // namespace regraft
