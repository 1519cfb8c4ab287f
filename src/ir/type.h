#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/dim.h"
#include "ir/dtype.h"

namespace regraft {

using Shape = std::vector<Dim>;

/// A shape whose sizes are all numbers.
using Extents = std::vector<int64_t>;

Dim element_count(std::span<const Dim> shape);
std::optional<Extents> static_extents(std::span<const Dim> shape);
inline Shape shape_of(std::span<const int64_t> extents) { return {extents.begin(), extents.end()}; }
Answer equal(std::span<const Dim> a, std::span<const Dim> b);

/// NumPy's broadcasting. Nothing if the shapes provably do not fit.
std::optional<Shape> broadcast(std::span<const Dim> a, std::span<const Dim> b);

/// real = scale * (stored - zero point), with one pair for the tensor or one per slice along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int64_t axis = 0;

  bool operator==(const Quantization&) const = default;
};

/// What is known of a value's type. Any part may be missing.
struct Type {
  enum class Kind : uint8_t { kUnknown, kTensor, kSparseTensor, kSequence, kOptional, kMap, kOpaque };

  Kind kind = Kind::kUnknown;
  DType dtype = DType::kUnknown;  ///< Of a tensor's elements, or of a map's keys.
  std::optional<Shape> shape;     ///< Missing while the rank is unknown.
  std::shared_ptr<const Quantization> quantization;
  std::shared_ptr<const Type> element;  ///< Of a sequence, an optional or a map; never null for those.

  static Type tensor(DType dtype, std::optional<Shape> shape = std::nullopt) {
    return {Kind::kTensor, dtype, std::move(shape), nullptr, nullptr};
  }
  static Type container(Kind kind, Type element) {
    return {kind, DType::kUnknown, std::nullopt, nullptr, std::make_shared<const Type>(std::move(element))};
  }

  bool is_tensor() const { return kind == Kind::kTensor; }
  std::optional<int64_t> rank() const { return shape ? std::optional(std::ssize(*shape)) : std::nullopt; }
  std::optional<Extents> extents() const { return shape ? static_extents(*shape) : std::nullopt; }

  /// The same knowledge; `equal` tells whether two values have the same type.
  bool operator==(const Type& other) const;
};

/// Compares kind, dtype, shape and quantization.
Answer equal(const Type& a, const Type& b);

/// What holds for a value that may have either type.
Type either(const Type& a, const Type& b);

/// Adds to `type` what `other`, also true of the same value, knows better. Returns whether it changed.
bool refine(Type& type, const Type& other);

/// `type` without the sizes that depend on nameless symbols made after `mark`. What a loop body or a
/// branch names must not be seen outside it.
Type forget_newer(Type type, uint64_t mark);

/// As in "[batch, 3]".
std::string to_string(std::span<const Dim> shape);

/// As in "f32[batch, 3]", "f32" for an unknown rank, "sequence<i64[]>" and "i8[4]{scale = 0.5, zero_point = 3}".
std::string to_string(const Type& type);

}  // namespace regraft
