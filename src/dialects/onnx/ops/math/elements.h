#pragma once

#include <optional>
#include <vector>

#include "ir/inference.h"

// Carries `Facts::elements` through operators.

namespace regraft::onnx::math {

/// The contents of an operand, if any is known, as the numbers that they stand for.
std::optional<std::vector<Dim>> known_elements(const Inference& call, size_t operand);

/// Sets each element of the result, whose type must be set, to `function` of the broadcast operands'
/// elements there. An omitted operand gives unknowns. It costs next to nothing for a float result.
void infer_elements(Inference& call, FunctionRef<Dim(std::span<const Dim>)> function);

/// The same where the operands combine in pairs, from the left.
void infer_elements_pairwise(Inference& call, Dim (*function)(Dim, Dim));

/// Between a boolean element and what is known of it.
Dim element_of(Answer truth);
inline Answer truth_of(Dim element) { return !equal(element, 0); }

}  // namespace regraft::onnx::math
