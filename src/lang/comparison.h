#pragma once

#include "lang/term.h"

namespace regraft {

/// How far a constant may be from a number written `~n`, relative to that number.
inline constexpr double kRelativeTolerance = 1e-5;

/// The language's `==`. A value equals a number if it has elements and all do, and a list if its elements do in order.
Answer equal(const Term& a, const Term& b);

/// `a < b`, or `a <= b`. Against a constant, it must hold for every element.
Answer less(const Term& a, const Term& b, bool or_equal);

/// Whether `term`, or every element of it, is within the tolerance of `number` or is `number` rounded to its dtype.
bool approximately(const Term& term, double number);

}  // namespace regraft
