#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "dialects/common/conform.h"
#include "dialects/onnx/schema.h"
#include "ir/graph.h"

// How an operator's old versions differ from its newest, beyond what the table says.

namespace regraft::onnx {

/// An attribute that later became an operand.
struct Lift {
  enum class Form : uint8_t { kInts, kIntAsList, kIntAsScalar, kFloats, kFloat, kElement };

  std::string_view op;
  std::string_view attribute;
  uint32_t operand;
  Form form;

  /// The operand for this value of the attribute. `data` is the dtype of the node's first operand.
  Tensor to_operand(const AttributeValue& value, DType data) const;

  /// Nothing if the attribute cannot hold exactly this.
  std::optional<AttributeValue> to_attribute(const Tensor& tensor) const;
};

/// Whether an operator's version means something else than the newest for this node.
using MeaningTest = bool (*)(const Node& node);

/// All that is known of the versions of one standard operator.
struct Versions {
  const OperatorHistory* history = nullptr;
  std::span<const Lift> lifts;
  MeaningTest has_old_meaning = nullptr;

  explicit Versions(const OperatorHistory& of);

  /// The lifts that `schema` needs.
  std::span<const Lift> lifts_at(const Schema& schema) const {
    return !lifts.empty() && schema.find_attribute(lifts[0].attribute) != nullptr ? lifts : std::span<const Lift>();
  }
};

/// Requires an operator of the ONNX dialect.
const Versions& versions_of(const Op& op);

/// The version of the node's operator that its graph imports. Null if the table does not describe it.
const Schema* schema_of(const Node& node);

/// Drops the operands that `schema` lacks where they change nothing, as steps of 1 do.
void drop_idle_operands(Node& node, const Schema& schema);

/// Turns attributes into constant operands. False, with the node unchanged, if that cannot be done.
bool lift_attributes(Node& node, std::span<const Lift> lifts);

/// How many of the node's operands a file holds as such; the rest are attributes there.
size_t stored_operand_count(const Node& node);

/// Whether the value is used, but only as what a file holds in attributes.
bool is_only_lifted(const Value& value);

/// `Dialect::admit`, short of presenting the node.
std::optional<std::string> respell_for_version(Node& node);

}  // namespace regraft::onnx
