#pragma once

#include <optional>
#include <span>

#include "check/rule_tester/theme.h"

namespace regraft::tester {

/// What an operand should be like. The pattern has the last word.
struct Wish {
  DType dtype;
  Extents shape;

  /// Set for an operand that steers its operator, which is then a constant.
  Tensor contents = {};
  std::shared_ptr<const Quantization> quantization = nullptr;
  Range range = Range::kConstant;
};

/// A node in the making. A recipe proposes its operands and attributes, and hears what the pattern made of them.
/// An operand or attribute that the node cannot have is ignored, so that one recipe serves several dialects.
class Draft {
 public:
  Draft(Theme& shared, const Op& made, const Wish& wished) : theme(shared), dice(shared.dice), op(made), wish(wished) {}

  Theme& theme;
  Dice& dice;
  const Op& op;

  /// For its first result.
  const Wish& wish;

  /// 0 leaves it to chance.
  size_t result_count = 0;

  /// For a result whose dtype or quantization is chosen and not inferred.
  std::optional<Type> declared;

  /// The omitted ones included.
  virtual size_t operand_count() const = 0;
  virtual bool has(size_t index) const = 0;

  /// Whether the pattern leaves the operand's type open.
  virtual bool is_free(size_t index) const = 0;

  /// Makes the operand, and gives its actual shape.
  virtual Extents operand(size_t index, const Wish& wanted) = 0;

  /// Null until it is made.
  virtual std::span<Value* const> operands() const = 0;

  /// Writes the attribute, and gives its actual value. With no proposal it stays absent unless the pattern has one.
  virtual std::optional<AttributeValue> attribute(std::string_view name, std::optional<AttributeValue> proposal) = 0;

  template <typename T>
  T set(std::string_view name, const T& proposal) {
    const std::optional<AttributeValue> actual = attribute(name, proposal);
    return actual && std::holds_alternative<T>(*actual) ? std::get<T>(*actual) : proposal;
  }

  /// Leaves the attribute out now and then, if the proposal is its default.
  template <typename T>
  T set(std::string_view name, const T& proposal, const T& usual) {
    if (proposal != usual || dice.percent(30)) return set(name, proposal);
    const std::optional<AttributeValue> actual = attribute(name, std::nullopt);
    return actual && std::holds_alternative<T>(*actual) ? std::get<T>(*actual) : usual;
  }

  bool flag(std::string_view name) { return set<int64_t>(name, dice.below(2), 0) != 0; }
  bool is(std::string_view names) const { return is_named(op, names); }
  bool is_onnx() const { return op.domain == "onnx"; }

  /// An operand with the dtype of the data so far, or else with that of the result.
  Extents data(size_t index, const Extents& shape, Range range = Range::kConstant);

  /// The same in the wished shape, if its rank lies in this range.
  Extents data(size_t index, int64_t lowest_rank, int64_t highest_rank) {
    return data(index, shape_of_rank(lowest_rank, highest_rank));
  }
  Extents shape_of_rank(int64_t lowest_rank, int64_t highest_rank);

  /// An operand that steers: a vector, a scalar, or any shape. These give its actual contents.
  Integers integers(size_t index, const Integers& items) { return integers(index, items, {std::ssize(items)}); }
  int64_t integer(size_t index, int64_t item) { return integers(index, {item}, {})[0]; }
  Integers integers(size_t index, const Integers& items, const Extents& shape);
  void reals(size_t index, DType dtype, const std::vector<double>& items, const Extents& shape);

  /// The first operand that `data` made, or null.
  const Value* first_data() const { return first_data_; }

  /// Later data has the quantization of the first.
  bool shares_quantization = true;

 protected:
  ~Draft() = default;

 private:
  const Value* first_data_ = nullptr;
};

struct Recipe {
  /// As `is_named` takes them.
  std::string_view names;
  void (*follow)(Draft&);
};

// Each is defined in the file of its name.
std::span<const Recipe> arithmetic_recipes();
std::span<const Recipe> layer_recipes();
std::span<const Recipe> movement_recipes();

/// For an element-wise operator, and as a guess for one that has no recipe.
void broadcast_operands(Draft& node);

/// A value for an attribute that no recipe chose; nothing to leave it out.
std::optional<AttributeValue> propose_attribute(Theme& theme, const Op& op, const AttributeSpec& spec, int64_t rank);

}  // namespace regraft::tester
