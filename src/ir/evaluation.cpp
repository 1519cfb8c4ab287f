#include "ir/evaluation.h"

#include "support/error.h"

namespace regraft {
namespace {

/// A sequence or an empty optional does not carry its type, so that comes from the graph.
Facts facts_of(const Datum& datum, const Value& value) {
  if (datum.tensor) return Facts::of(datum.tensor);
  return {value.type, {}, std::nullopt};
}

}  // namespace

const Datum& Evaluation::datum(size_t index) const {
  if (!has_operand(index)) fail("operand {} is missing", index);
  return operands_[index];
}

const Tensor& Evaluation::tensor(size_t index) const {
  if (!datum(index).tensor) fail("operand {} is not a tensor", index);
  return operands_[index].tensor;
}

Extents Evaluation::result_extents(size_t result) const {
  std::optional<Extents> extents = result < inferred_.size() ? result_type(result).extents() : std::nullopt;
  if (!extents) fail("the shape of result {} is not known", result);
  return *std::move(extents);
}

Tensor& Evaluation::allocate(size_t result) {
  Extents extents = result_extents(result);
  return results_[result].tensor = Tensor::allocate(result_type(result).dtype, std::move(extents));
}

void Evaluation::set(size_t result, Datum datum) {
  if (result < results_.size()) results_[result] = std::move(datum);
}

std::vector<Datum> Evaluation::run(Graph& body, std::vector<Datum> inputs) const {
  if (runner_ == nullptr) fail("its body cannot run here");
  return (*runner_)(body, std::move(inputs));
}

bool can_evaluate(const Node& node) {
  const Op& op = node.op();
  return node.view != Node::View::kOpaque && op.infer != nullptr && (op.evaluate != nullptr || op.has(Op::kReshapes));
}

std::vector<Datum> evaluate(const Node& node, std::vector<Datum> operands, const BodyRunner* runner) {
  if (!can_evaluate(node)) fail("evaluation of this operator is not implemented");
  const bool reshapes = node.op().evaluate == nullptr;
  std::vector<Facts> facts(operands.size());
  std::vector<const Facts*> pointers(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (node.operand(i) == nullptr) continue;
    if (operands[i].tensor && !reshapes) operands[i].tensor = operands[i].tensor.loaded();
    facts[i] = facts_of(operands[i], *node.operand(i));
    pointers[i] = &facts[i];
  }
  Inference inference(node, pointers, true);
  node.op().infer(inference);
  Evaluation evaluation(node, operands, std::move(inference.results()), runner);
  if (reshapes) {
    evaluation.set(0, evaluation.tensor(0).reshaped(evaluation.result_extents()));
  } else {
    node.op().evaluate(evaluation);
  }
  return std::move(evaluation.results());
}

}  // namespace regraft
