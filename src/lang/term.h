#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/graph.h"

namespace regraft {

/// What a name or an expression of a rule stands for while the rule is tried.
///
/// Conversions give nothing where the graph does not tell, and throw an `Error` where the term is of
/// a kind that can never convert, which is a mistake in the rule.
class Term {
 public:
  /// An absent operand or attribute.
  struct None {};
  struct Unknown {};
  struct Integer {
    Dim value;
    int64_t rank = 0;  ///< Set for an axis, which compares modulo it.
  };
  struct Real {
    double value;
    DType dtype = DType::kUnknown;  ///< Where it was stored. A literal is rounded to that before they compare.
  };
  using List = std::vector<Term>;
  using Attributes = std::vector<Attribute>;

  Term() = default;
  template <typename T>
  requires std::is_same_v<T, None> || std::is_same_v<T, Unknown> || std::is_same_v<T, bool> ||
      std::is_same_v<T, Integer> || std::is_same_v<T, Real> || std::is_same_v<T, const Op*>
      Term(T value) : state_(value) {}
  Term(Dim value) : state_(value.is_unknown() ? State(Unknown{}) : State(Integer{value})) {}
  Term(Answer value) : state_(value == Answer::kUnknown ? State(Unknown{}) : State(value == Answer::kYes)) {}
  Term(DType dtype) : state_(dtype == DType::kUnknown ? State(Unknown{}) : State(dtype)) {}
  Term(Value* value) : state_(value == nullptr ? State(None{}) : State(value)) {}
  Term(std::string text) : state_(std::make_shared<const std::string>(std::move(text))) {}
  Term(List items) : state_(std::make_shared<const List>(std::move(items))) {}
  Term(Attributes attributes) : state_(std::make_shared<const Attributes>(std::move(attributes))) {}

  static Term of(std::span<const Dim> dims) { return List(dims.begin(), dims.end()); }
  static Term element_of(const Tensor& tensor, int64_t index);

  /// The attribute `name` of `node` as rules see it, with its default, and axes counted from the front.
  static Term attribute_of(const Node& node, std::string_view name);

  bool is_none() const { return std::holds_alternative<None>(state_); }
  bool is_unknown() const { return std::holds_alternative<Unknown>(state_); }

  /// Null unless the term is of that very kind.
  template <typename T>
  const T* get() const {
    if constexpr (std::is_same_v<T, List> || std::is_same_v<T, std::string> || std::is_same_v<T, Attributes>) {
      const auto* shared = std::get_if<std::shared_ptr<const T>>(&state_);
      return shared != nullptr ? shared->get() : nullptr;
    } else {
      return std::get_if<T>(&state_);
    }
  }
  Value* value() const { return get<Value*>() != nullptr ? *get<Value*>() : nullptr; }

  Answer truth() const;
  Value& require_value() const;
  const std::string& require_string() const;

  /// A number, or the number that all elements of a value are; else unknown.
  Term to_number() const;
  Dim to_dim() const;
  std::optional<int64_t> to_integer() const;
  std::optional<double> to_real() const;

  /// A list, or the elements of a value as one; else unknown.
  Term to_list() const;
  std::optional<std::vector<Dim>> to_dims() const;
  DType to_dtype() const;

  /// A number, or nested lists of numbers, as a constant. Null if `dtype` cannot hold them.
  Tensor to_tensor(DType dtype) const;
  bool is_integral() const;

  /// `kind` is the operator's, if it is known.
  std::optional<AttributeValue> to_attribute(std::optional<AttributeKind> kind) const;

 private:
  using State =
      std::variant<None, Unknown, bool, Integer, Real, DType, Value*, const Op*, std::shared_ptr<const std::string>,
                   std::shared_ptr<const List>, std::shared_ptr<const Attributes>>;

  [[noreturn]] void fail_kind(std::string_view expected) const;

  State state_;
};

/// The rank in which the axes of `node` count, or 0 if it is not known.
int64_t axis_rank(const Node& node);

/// `term` with its integers made axes of that rank.
Term as_axes(const Term& term, int64_t rank);

/// Safe to print.
std::string to_string(const Term& term);

}  // namespace regraft
