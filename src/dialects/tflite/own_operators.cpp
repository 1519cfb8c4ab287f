#include "dialects/tflite/own_operators.h"

#include "dialects/tflite/operators.h"
#include "dialects/tflite/sparsity.h"
#include "dialects/tflite/tflite.h"
#include "ir/evaluation.h"
#include "support/error.h"

namespace regraft::tfl {
namespace {

void infer_identity(Inference& call) {
  call.set_type(0, call.type(0));
  if (auto contents = call.operand(0).contents()) call.set_elements(0, *std::move(contents));
}

void infer_as_declared(Inference& call) {
  if (call.has_result(0) && call.node().result()->declared) call.set_type(0, *call.node().result()->declared);
}

void evaluate_stored_tensor(Evaluation& call) {
  const FileState& state = state_of(call.node().graph().model());
  const Table record = state.record(call.has_result(0) ? call.node().result()->data_source : "", "Tensor");
  if (!record.has("sparsity") || record.unknown_field()) fail("the file holds no plain elements for it");
  call.set(0, densify(state, record, call.result_type().dtype));
}

}  // namespace

std::vector<Op> own_operators(const Dialect& owner) {
  const auto op = [&owner](std::string_view name, Effect effect, uint16_t traits, int operands, auto infer) {
    return Op{.domain = std::string(kDomain),
              .name = std::string(name),
              .dialect = &owner,
              .effect = effect,
              .traits = traits,
              .min_operands = operands,
              .max_operands = operands,
              .max_results = 1,
              .infer = infer};
  };
  Op stored = op(kStoredTensor, Effect::kUnknown, Op::kLiteral, 0, infer_as_declared);
  stored.attributes.push_back({kRecord, AttributeKind::kOpaque});
  stored.evaluate = evaluate_stored_tensor;
  return {op(kIdentity, Effect::kPure, Op::kReshapes, 1, infer_identity),
          op(kVariable, Effect::kUnknown, Op::kLiteral, 0, infer_as_declared), stored};
}

}  // namespace regraft::tfl
