#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"

namespace regraft {

class Dialect;
class Evaluation;
class Inference;
class Node;

enum class Effect : uint8_t {
  kPure,
  kRandom,    ///< Never folded or merged.
  kStateful,  ///< Not removed either, even if nothing uses its results.
  kUnknown,   ///< Never folded or merged.
};

struct AttributeSpec {
  std::string_view name;
  AttributeKind kind;
  bool required = false;

  /// Holds an axis or axes, which compare modulo the rank.
  bool is_axis = false;
};

/// An operator, as rules see it: the same for all versions of its dialect, in the newest spelling.
/// There is one object for each, so operators compare by address.
struct Op {
  enum Trait : uint16_t {
    kCommutative = 1U << 0U,  ///< All of its operands permute.

    /// Each element of the result depends on the broadcast operands' elements at that position alone.
    kElementwise = 1U << 1U,

    /// The result is the first operand under another shape, so it needs no `evaluate`, and a fold
    /// does not read the operand.
    kReshapes = 1U << 2U,

    /// Once `infer` has accepted the operands, `evaluate` cannot fail on floats, so a fold may wait
    /// until its result is written.
    kTotal = 1U << 3U,

    /// Quantizes or dequantizes. It is never folded, since runtimes choose their kernels by it.
    kQuantizes = 1U << 4U,

    /// Its results go back to the head of a loop. Sorting, inference and patterns do not follow them.
    kBackEdge = 1U << 5U,

    /// Its axes count in the rank of its result and not in that of its first operand.
    kAxesOfResult = 1U << 6U,

    /// It only stores a constant: node counts leave it out.
    kLiteral = 1U << 7U,

    /// The result is the product of its two operands.
    kMultiplies = 1U << 8U,
  };

  std::string domain;  ///< A dialect's name, or the domain of a custom operator.
  std::string name;

  /// Null for an operator that no dialect describes; then nothing below means anything.
  const Dialect* dialect = nullptr;

  Effect effect = Effect::kUnknown;
  uint16_t traits = 0;
  int min_operands = 0;
  int max_operands = std::numeric_limits<int>::max();
  int min_results = 1;
  int max_results = std::numeric_limits<int>::max();

  /// The operand that holds axes, or -1.
  int axes_operand = -1;
  std::vector<AttributeSpec> attributes = {};

  /// Null where inference stops.
  void (*infer)(Inference&) = nullptr;

  /// Null where folding stops. It runs only on operands that `infer` has accepted.
  void (*evaluate)(Evaluation&) = nullptr;

  /// For a branch: the body that is known to run, whose outputs are then the node's; else null.
  Graph* (*chosen_body)(const Node&) = nullptr;

  /// For an operator that only reorders the axes of its one operand, whose rank is known: where a result's axis was.
  size_t (*source_axis)(const Node&, size_t axis) = nullptr;

  bool has(Trait trait) const { return (traits & trait) != 0; }
  const AttributeSpec* find_attribute(std::string_view attribute) const;

  /// "name" in the dialect `within`, and otherwise "domain.name".
  std::string qualified_name(std::string_view within = {}) const;
};

}  // namespace regraft
