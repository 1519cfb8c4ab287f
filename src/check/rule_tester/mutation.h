#pragma once

#include "check/rule_tester/case.h"

// Each edits a case in place, and may leave it invalid: `Case::settle` tells.

namespace regraft::tester {

/// Changes a size, a rank, a dtype, a constant, an attribute, a quantization or the opset, or calls `loosen`.
void mutate(Case& sample, Dice& dice, const Subject& subject);

/// Hides something from the rule, or shows it more users: sizes become symbols, or a constant an input.
void loosen(Case& sample, Dice& dice, const Subject& subject);

/// New elements for the inputs, and now and then new sizes for their symbols. The model stays as it is.
std::vector<Tensor> draw_inputs(const Case& sample, Dice& dice, const Subject& subject);

}  // namespace regraft::tester
