#pragma once

#include <optional>
#include <vector>

#include "dialects/onnx/ops/axes.h"
#include "ir/evaluation.h"
#include "support/error.h"

// What operators read from their operands, and how they report their results.

namespace regraft::onnx {

using Dims = std::vector<Dim>;

/// The entries, some perhaps unknown, of an operand that lists sizes or bounds. Nothing if their
/// number is unknown or above `Facts::kMostElements`.
std::optional<Dims> list_operand(const Inference& call, size_t index);

/// The same, if all entries are numbers.
std::optional<std::vector<int64_t>> numbers_operand(const Inference& call, size_t index);

/// The only element of an integer operand, or unknown.
Dim scalar_operand(const Inference& call, size_t index);

/// The elements to pass on from an operand that has a static shape. Nothing before an evaluation,
/// which has the real ones.
std::optional<Dims> flowing_elements(const Inference& call, size_t index);

/// The size of an operand along an axis, or unknown if its rank is. Throws an `Error` if it has no such axis.
Dim size_along(const Inference& call, size_t index, int64_t axis);

/// The operand's shape, or unknown sizes if it is absent or has no known rank. Throws an `Error` if it has another
/// rank.
Shape shape_of_rank(const Inference& call, size_t operand, size_t rank);

/// The `axes` attribute as indices, or else all axes.
std::vector<size_t> attribute_axes(const Call& call, size_t rank);

/// The element type that an attribute holds the number of.
DType dtype_attribute(const Call& call, std::string_view name);

/// Gives a result the first operand's dtype and this shape. Throws an `Error` for a negative size.
/// A rank above `Facts::kMostElements` is forgotten, since each node could double it.
void set_shape(Inference& call, std::optional<Shape> shape, size_t result = 0);

/// For an operator whose result has the first operand's dtype and shape.
void infer_like_first(Inference& call);

/// The better known of two sizes that must be equal. Throws an `Error` if they cannot be.
Dim same_size(Dim a, Dim b);

/// `a / b` for a division that the operator needs to be exact. Throws an `Error` if it cannot be.
Dim quotient(Dim a, Dim b);

/// If the inferred result is empty, sets it and says so. Its other axes may be far too long to walk.
bool finish_if_empty(Evaluation& call);

/// An index from -size to size - 1 as a position. Throws an `Error` for any other.
int64_t normalize_index(int64_t index, int64_t size);

/// The only element of a tensor. Throws an `Error` if there are more or none.
int64_t only_integer(const Tensor& tensor);

}  // namespace regraft::onnx
