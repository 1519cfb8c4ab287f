#pragma once

#include "check/rule_tester/dice.h"
#include "check/rule_tester/subject.h"

namespace regraft::tester {

enum class Range : uint8_t {
  kPlain,     ///< Numbers of a modest size
  kPositive,  ///< The same, above zero
  kConstant,  ///< Now and then the rule's own numbers, and whatever extremes its tags allow in a constant
  kInput,     ///< The same for an input, and more often
};

/// A tensor of numbers or booleans.
Tensor draw_tensor(Dice& dice, const Subject& subject, DType dtype, const Extents& extents, Range range);

/// A tensor of integers, which saturate if the dtype is i32.
Tensor integer_tensor(DType dtype, const Extents& extents, const std::vector<int64_t>& integers);

/// The elements cut off or repeated along each axis, which count from the back. Zeros if there are none.
Tensor resized(const Tensor& tensor, const Extents& extents);

Tensor converted(const Tensor& tensor, DType dtype);

/// A copy whose elements may be set.
Tensor editable(const Tensor& tensor);

int64_t product(const Extents& extents);

/// The distance from 1 to the next number of a float type.
double epsilon_of(DType dtype);

}  // namespace regraft::tester
