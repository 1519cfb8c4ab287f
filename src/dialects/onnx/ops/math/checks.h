#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "dialects/onnx/ops/operands.h"

// The checks that inference makes of operands. Each throws an `Error` for what is known to be wrong.

namespace regraft::onnx::math {

/// The dtypes that an operand may have.
enum class Domain : uint8_t { kAny, kNumber, kNumberOrBool, kFloat, kInteger, kByte, kBool };

/// The one dtype of those of the operands that are present.
DType common_dtype(const Inference& call, std::initializer_list<size_t> operands, Domain domain);

/// The one dtype of all operands.
DType common_dtype(const Inference& call, Domain domain);

/// The shape that the operands broadcast to.
std::optional<Shape> broadcast_shape(const Inference& call);
Shape broadcast_or_fail(std::span<const Dim> a, std::span<const Dim> b);

/// The operand, if present, must broadcast to `shape` and not enlarge it.
void require_broadcasts_to(const Inference& call, size_t operand, const std::optional<Shape>& shape);

/// The operand, if present, must have this shape. Unknown sizes allow any.
void require_shape(const Inference& call, size_t operand, const Shape& shape);
void require_least_rank(const Inference& call, size_t operand, int64_t rank);

/// The operand, if present, must have one element.
void require_single(const Inference& call, size_t operand);

/// The value of an integer operand that must have one element.
Dim single_integer(const Inference& call, size_t operand);

/// Gives the result the type of the first operand.
template <Domain kDomain>
void infer_like_operand(Inference& call) {
  call.set_tensor(0, common_dtype(call, {0}, kDomain), call.shape(0));
}

}  // namespace regraft::onnx::math
