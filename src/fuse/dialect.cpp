#include "fuse/dialect.h"

#include <algorithm>

#include "dialects/onnx/ops/math/matmul.h"
#include "fuse/runtime/fused_product.h"
#include "ir/evaluation.h"
#include "support/error.h"

namespace regraft::fuse {
namespace {

void infer_fused(Inference& call) {
  program_of(call);
  for (size_t i = 0; i < call.operand_count(); ++i) {
    if (call.dtype(i) != DType::kF32 && call.dtype(i) != DType::kUnknown) fail("operand {} must be f32", i);
  }
  std::optional<Shape> factors[] = {call.shape(0), call.shape(1)};
  for (size_t i = 0; i < kFactorCount; ++i) {
    if (!factors[i]) continue;
    if (factors[i]->size() < 2) fail("operand {} must be a matrix", i);
    if (transposes_of(call)[i]) std::swap(factors[i]->end()[-2], factors[i]->back());
  }
  const std::optional<Shape> shape = onnx::math::matmul_shape(factors[0], factors[1]);
  for (size_t i = 0; i < call.result_count(); ++i) call.set_tensor(i, DType::kF32, shape);
}

void evaluate_fused(Evaluation& call) {
  std::vector<Array> operands;
  for (size_t i = 0; i < call.operand_count(); ++i)
    operands.push_back({call.tensor(i).values<float>().data(), call.tensor(i).extents()});
  const FusedKernel kernel(program_of(call), operands.size(), transposes_of(call));
  const FusedRun run(kernel, operands);
  std::vector<float*> results;
  for (size_t i = 0; i < call.result_count(); ++i) results.push_back(call.allocate(i).mutable_values<float>().data());
  for (int64_t task = 0; task < run.task_count(); ++task) run.compute(task, results);
}

class FuseDialect final : public Dialect {
 public:
  std::string_view name() const override { return kDomain; }
  int64_t default_version() const override { return 1; }
  const Op* find_op(std::string_view op_name) const override { return op_name == op_.name ? &op_ : nullptr; }
  std::vector<std::string_view> op_names() const override { return {op_.name}; }
  const Op& identity() const override { return resolve_op("onnx", "Identity"); }

  void present(Node& node) const override {
    const bool is_known =
        node.graph().opset(kDomain).value_or(1) == 1 && std::ranges::count(node.results(), nullptr) == 0;
    node.version = 1;
    node.view = is_known ? Node::View::kCurrent : Node::View::kOpaque;
  }

  std::optional<AttributeValue> default_attribute(const Node& /*node*/, std::string_view attribute) const override {
    if (std::ranges::count(kTransposeAttributes, attribute) == 0) return std::nullopt;
    return int64_t{0};
  }

  std::optional<std::string> admit(Node& node) const override {
    present(node);
    return std::nullopt;
  }

  DType literal_dtype(const Op& /*op*/, size_t /*index*/, std::span<Value* const> /*operands*/,
                      bool /*integral*/) const override {
    return DType::kF32;
  }

 private:
  Op op_{.domain = kDomain,
         .name = kOperator,
         .dialect = this,
         .effect = Effect::kPure,
         .min_operands = kFactorCount,
         .attributes = {{kProgramAttribute, AttributeKind::kString, true},
                        {kVersionAttribute, AttributeKind::kInt, true},
                        {kTransposeAttributes[0], AttributeKind::kInt},
                        {kTransposeAttributes[1], AttributeKind::kInt}},
         .infer = infer_fused,
         .evaluate = evaluate_fused};
};

}  // namespace

const Dialect& dialect() {
  static const FuseDialect kDialect;
  return kDialect;
}

const Op& fused_op() { return *dialect().find_op(kOperator); }

Program program_of(const Call& call) {
  return parse_program(call.string_attribute(kProgramAttribute), call.int_attribute(kVersionAttribute),
                       call.operand_count(), call.result_count());
}

std::array<bool, kFactorCount> transposes_of(const Call& call) {
  return {call.int_attribute(kTransposeAttributes[0]) != 0, call.int_attribute(kTransposeAttributes[1]) != 0};
}

}  // namespace regraft::fuse
