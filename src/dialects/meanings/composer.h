#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/evaluation.h"

namespace regraft::meanings {

using Dims = std::vector<Dim>;

/// An operand of a step: borrowed facts, or none for an omitted one.
struct Given {
  Given() = default;
  Given(const Facts& given) : facts(&given) {}

  const Facts* facts = nullptr;
};

/// States what an operator means once, in steps that are ONNX's operators or small kernels. The same
/// steps infer where the operands are only described, and evaluate where all are constants.
class Composer : public Inference {
 public:
  Composer(const Node& node, std::span<const Facts* const> operands, bool evaluates)
      : Inference(node, operands, evaluates) {}

  bool evaluates() const { return before_evaluation(); }

  /// The data of an operand, while it `evaluates`.
  const Tensor& tensor(size_t index) const { return operand(index).constant; }

  /// The only element of an integer operand, if it is known. Throws an `Error` if there are more.
  std::optional<int64_t> number(size_t index) const;

  /// An attribute, or `absent` if it has neither a value nor a default.
  int64_t int_or(std::string_view name, int64_t absent) const;
  bool flag(std::string_view name) const { return int_or(name, 0) != 0; }
  double float_or(std::string_view name, double absent) const;
  std::string string_or(std::string_view name, std::string_view absent) const;
  Extents ints_or(std::string_view name, const Extents& absent = {}) const;

  /// The dtype of a result that the operands do not tell: by its declaration, or the first of these
  /// attributes that is written, or what a rule gave it, or else `absent`.
  DType chosen_dtype(std::initializer_list<std::string_view> attributes, DType absent, size_t result = 0) const;

  /// One of ONNX's operators, in its newest version.
  Facts apply(std::string_view op, std::initializer_list<Given> operands, std::vector<Attribute> attributes = {}) const;
  std::vector<Facts> apply_many(std::string_view op, std::span<const Given> operands, std::vector<Attribute> attributes,
                                size_t result_count) const;

  /// A value of this type. In an evaluation `compute` gives its elements, under any shape and dtype, unless it has
  /// none.
  Facts make(DType dtype, std::optional<Shape> shape, FunctionRef<Tensor(const Extents&)> compute) const;
  Facts map(const Facts& x, FunctionRef<double(double)> function) const;

  Facts cast(const Facts& x, DType dtype) const;
  Facts reshape(const Facts& x, const Dims& shape) const;
  Facts transpose(const Facts& x, const Extents& order) const;

  /// The operands from `first` up to `last`, which is left out.
  std::vector<Given> operands(size_t first, size_t last) const;

  /// Ignores a result that the node does not have.
  void set(Facts facts, size_t result = 0);

  /// For where the operands tell no more than the dtype of all results.
  void set_all(DType dtype);

  /// The same for what may well run elsewhere. It throws an `Error` in an evaluation.
  void refuse(DType dtype, std::string_view what);
};

/// Integers of this shape, which may be symbolic.
Facts integers_of(const Dims& elements, const Extents& extents, DType dtype);
inline Facts list_of(const Dims& elements) { return integers_of(elements, {std::ssize(elements)}, DType::kI64); }

/// Only a type if `dtype` is unknown.
Facts scalar_of(DType dtype, double value);

inline Facts described(DType dtype, std::optional<Shape> shape = std::nullopt) {
  return {Type::tensor(dtype, std::move(shape)), {}, std::nullopt};
}

/// The numbers from `first` up to `last`, which is left out.
Extents counting(int64_t first, int64_t last);

using Steps = FunctionRef<void(Composer&)>;

/// An operator's `infer` and `evaluate`, from its steps.
void infer_by(Steps steps, Inference& call);
void evaluate_by(Steps steps, Evaluation& call);

}  // namespace regraft::meanings
