#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ir/inference.h"

namespace regraft {

/// A value at run time: a tensor, a sequence, or neither, which is an empty optional.
struct Datum {
  Tensor tensor;
  std::shared_ptr<const std::vector<Datum>> sequence = nullptr;

  bool is_empty() const { return !tensor && !sequence; }
};

/// Runs a body of the node under evaluation on these inputs, and gives its outputs.
using BodyRunner = FunctionRef<std::vector<Datum>(Graph& body, std::vector<Datum> inputs)>;

/// What `Op::evaluate` reads and writes. It throws an `Error` for what it does not implement and
/// where the operator's result is undefined, as for an index out of range.
class Evaluation : public Call {
 public:
  Evaluation(const Node& node, std::span<const Datum> operands, std::vector<Facts> inferred, const BodyRunner* runner)
      : Call(node), operands_(operands), inferred_(std::move(inferred)), results_(inferred_.size()), runner_(runner) {}

  /// These throw an `Error` for an omitted operand. Tensors are loaded.
  const Datum& datum(size_t index) const;
  const Tensor& tensor(size_t index) const;

  /// What `Op::infer` made of these very operands.
  const Type& result_type(size_t result = 0) const { return inferred_[result].type; }

  /// Throws an `Error` unless the inferred shape is static.
  Extents result_extents(size_t result = 0) const;

  /// Sets the result to an uninitialized tensor of the inferred type, to be filled.
  Tensor& allocate(size_t result = 0);

  /// Ignores a result that the node does not have.
  void set(size_t result, Datum datum);
  void set(size_t result, Tensor tensor) { set(result, Datum{std::move(tensor)}); }

  std::vector<Datum> run(Graph& body, std::vector<Datum> inputs) const;

  std::vector<Datum>& results() { return results_; }

 private:
  std::span<const Datum> operands_;
  std::vector<Facts> inferred_;
  std::vector<Datum> results_;
  const BodyRunner* runner_;
};

/// Whether `evaluate` can try the node, which must have been presented.
bool can_evaluate(const Node& node);

/// The node's results on these operands, which hold an empty datum for each omitted one.
/// Throws an `Error`, which does not name the node.
std::vector<Datum> evaluate(const Node& node, std::vector<Datum> operands, const BodyRunner* runner = nullptr);

}  // namespace regraft
