#include <algorithm>
#include <numeric>

#include "engine/observer.h"
#include "fuse/dialect.h"
#include "fuse/fusion.h"
#include "ir/succession.h"
#include "support/error.h"

namespace regraft::fuse {
namespace {

/// Builds the standard nodes of one fused node, and inserts them only once all are known to be valid.
class Expansion {
 public:
  explicit Expansion(Node& fused) : fused_(fused), graph_(fused.graph()) {
    const Program program = program_of(Call(fused));
    product_ = &multiply();
    for (const Step& step : program.steps) steps_.push_back(&compute(step));
    for (const Argument& argument : program.results) {
      Value* result = value_of(argument);
      if (result == nullptr || argument.kind == Argument::Kind::kOperand || std::ranges::count(results_, result) > 0)
        result = &add("Identity", {result != nullptr ? result : &number(argument, DType::kF32)});
      if (equal(result->type, product_->type) == Answer::kNo) fail("a result does not have the type of the product");
      results_.push_back(result);
    }
  }

  void commit() {
    announce("undo_fusion", std::array{&fused_}, {}, fused_.results(), results_);
    product_->producer()->name = fused_.name;
    for (Node* node : nodes_) graph_.insert_before(fused_, *node);
    for (size_t i = 0; i < results_.size(); ++i) succeed(*fused_.result(i), *results_[i]);
    graph_.erase(fused_);
  }

 private:
  Value& multiply() {
    const std::array<bool, kFactorCount> transposes = transposes_of(Call(fused_));
    std::vector<Value*> factors = {fused_.operand(0), fused_.operand(1)};
    for (size_t i = 0; i < kFactorCount; ++i) {
      if (!transposes[i]) continue;
      const int64_t rank = factors[i]->type.rank().value_or(0);
      if (rank < 2)
        fail("{} transposes a factor whose rank is not known\nhelp: set it with --input-shape", describe(fused_));
      std::vector<int64_t> perm(rank);
      std::iota(perm.begin(), perm.end(), 0);
      std::swap(perm[rank - 2], perm[rank - 1]);
      factors[i] = &add("Transpose", {factors[i]}, {{"perm", perm}});
    }
    return add("MatMul", factors);
  }

  Value& compute(const Step& step) {
    const kernels::TileOperator& row = *step.op;
    const Op& op = resolve_op("onnx", row.onnx_name());
    std::vector<Value*> operands(row.operand_count);
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = value_of(step.arguments[i]);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == nullptr)
        operands[i] = &number(step.arguments[i], op.dialect->literal_dtype(op, i, operands, false));
    }
    std::vector<Attribute> attributes;
    for (size_t i = operands.size(); i < step.arguments.size(); ++i)
      attributes.push_back({std::string(row.parameters[i - operands.size()]), double{step.arguments[i].number}});
    if (!row.attribute.empty()) {
      Attribute& form = attributes.emplace_back(Attribute{std::string(row.attribute), std::string(row.value)});
      if (op.find_attribute(row.attribute)->kind == AttributeKind::kInt)
        form.value = int64_t{std::stoi(std::string(row.value))};
    }
    return add(op.name, operands, std::move(attributes));
  }

  /// Null for a number.
  Value* value_of(const Argument& argument) const {
    switch (argument.kind) {
      case Argument::Kind::kProduct: return product_;
      case Argument::Kind::kOperand: return fused_.operand(kFactorCount + argument.index);
      case Argument::Kind::kStep: return steps_[argument.index];
      default: return nullptr;
    }
  }

  Value& number(const Argument& argument, DType dtype) {
    return graph_.make_constant(Tensor::scalar(dtype == DType::kUnknown ? DType::kF32 : dtype, argument.number));
  }

  Value& add(std::string_view name, const std::vector<Value*>& operands, std::vector<Attribute> attributes = {}) {
    Node& node = graph_.make_node(resolve_op("onnx", name), operands);
    node.attributes = std::move(attributes);
    node.source = fused_.source;
    std::optional<std::string> problem = node.op().dialect->admit(node);
    node.is_new = true;
    if (problem || (problem = infer(node))) fail("{}", *problem);
    return *nodes_.emplace_back(&node)->result();
  }

  Node& fused_;
  Graph& graph_;
  Value* product_ = nullptr;
  std::vector<Value*> steps_;
  std::vector<Value*> results_;
  std::vector<Node*> nodes_;
};

}  // namespace

int64_t undo_fusion(Model& model) {
  int64_t count = 0;
  for (Graph* graph : model.outermost_graphs()) {
    graph->sort();
    infer(*graph);
    graph->for_each_node([&count](Node& node) {
      if (&node.op() != &fused_op()) return;
      try {
        if (const std::optional<std::string> problem = infer(node); node.view != Node::View::kCurrent)
          fail("{}", problem.value_or("its version is not known"));
        Expansion(node).commit();
      } catch (const Error& error) {
        fail("cannot undo {}: {}", describe(node), error.what());
      }
      ++count;
    });
    std::erase_if(graph->opsets, [](const Opset& opset) { return opset.domain == kDomain; });
  }
  return count;
}

}  // namespace regraft::fuse
