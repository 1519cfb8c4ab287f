#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/op.h"

namespace regraft {

class Value;

/// A family of operators, and the bridge between a model's version of them and the view that rules,
/// inference and evaluation have: the newest spelling, with defaults filled in.
class Dialect {
 public:
  Dialect() = default;
  Dialect(const Dialect&) = delete;
  Dialect& operator=(const Dialect&) = delete;
  virtual ~Dialect() = default;

  virtual std::string_view name() const = 0;

  /// The version that a graph gets when it does not say.
  virtual int64_t default_version() const = 0;

  /// Null if the dialect has no such operator.
  virtual const Op* find_op(std::string_view name) const = 0;
  virtual std::vector<std::string_view> op_names() const = 0;

  /// The operator that passes a value on, to give it a second name.
  virtual const Op& identity() const = 0;

  /// Sets the node's `version` and `view`, and respells it if need be: what its version keeps in an
  /// attribute and the newest in an operand becomes a constant operand. The writer undoes that.
  /// It runs before each inference of the node, once the operands' types are known, and is idempotent.
  virtual void present(Node& node) const = 0;

  /// The value that an absent attribute has, where the operands' types tell.
  virtual std::optional<AttributeValue> default_attribute(const Node& node, std::string_view name) const = 0;

  /// Readies a new node, in the newest spelling and with typed operands, for its graph's version, or
  /// says why that version cannot express it.
  virtual std::optional<std::string> admit(Node& node) const = 0;

  /// Whether the graph's version keeps this operand in an attribute, so that it must stay a constant.
  virtual bool is_immediate(const Node& /*node*/, size_t /*operand*/) const { return false; }

  /// Whether a runtime in wide use computes something else for this node than the specification does. A fold would
  /// change what the model gives there, so the node stays.
  virtual bool is_disputed(const Node& /*node*/) const { return false; }

  /// The dtype that a number written as operand `index` takes. `operands` has null for literals and
  /// for absent operands. `kUnknown` if it depends on a type that is not known.
  virtual DType literal_dtype(const Op& op, size_t index, std::span<Value* const> operands, bool integral) const = 0;
};

/// `dialect` must live to the end of the program.
void register_dialect(const Dialect& dialect);
const Dialect* find_dialect(std::string_view name);
std::span<const Dialect* const> dialects();

/// The dialect's operator if there is one, and otherwise the one undescribed operator of this name.
const Op& resolve_op(std::string_view domain, std::string_view name);

}  // namespace regraft
