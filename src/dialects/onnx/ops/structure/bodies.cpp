#include "dialects/onnx/ops/structure/bodies.h"

#include "support/error.h"

namespace regraft::onnx {
namespace {

/// Passes multiply with nesting, so past these limits carried values keep their dtypes alone.
constexpr int kMostPasses = 4;
constexpr int kDeepestWidening = 3;

/// Counts the loops under inference, also through calls.
class LoopNesting {
 public:
  LoopNesting() { ++depth_; }
  LoopNesting(const LoopNesting&) = delete;
  LoopNesting& operator=(const LoopNesting&) = delete;
  ~LoopNesting() { --depth_; }

  static int depth() { return depth_; }

 private:
  static inline thread_local int depth_ = 0;
};

/// No iteration may change the dtype of a carried tensor.
Type invariant_part(const Type& type) { return type.is_tensor() ? Type::tensor(type.dtype) : Type(); }

}  // namespace

void require_signature(const Graph& body, size_t inputs, size_t outputs) {
  if (body.inputs().size() != inputs || body.outputs().size() != outputs) {
    fail("its body must have {} inputs and {} outputs", inputs, outputs);
  }
  for (const Value* output : body.outputs()) {
    if (output == nullptr) fail("its body omits an output");
  }
}

std::vector<Type> infer_body(Graph& body, std::span<const Type> inputs) {
  const uint64_t mark = Dim::fresh_mark();
  for (size_t i = 0; i < inputs.size(); ++i) static_cast<Facts&>(*body.inputs()[i]) = {inputs[i]};
  infer(body);
  std::vector<Type> outputs;
  for (const Value* output : body.outputs()) outputs.push_back(forget_newer(output->type, mark));
  return outputs;
}

std::vector<Type> infer_repeated_body(Graph& body, std::vector<Type>& inputs, size_t first_carried, size_t carried) {
  const LoopNesting nesting;
  const std::span<Type> state = std::span(inputs).subspan(first_carried, carried);
  for (int pass = 0; pass < kMostPasses && LoopNesting::depth() <= kDeepestWidening; ++pass) {
    std::vector<Type> outputs = infer_body(body, inputs);
    bool stable = true;
    for (size_t i = 0; i < carried; ++i) {
      Type widened = either(state[i], outputs[i]);
      refine(widened, invariant_part(state[i]));
      stable = stable && widened == state[i];
      state[i] = std::move(widened);
    }
    if (stable) return outputs;
  }
  for (Type& type : state) type = invariant_part(type);
  return infer_body(body, inputs);
}

bool is_result_of(const Value* value, std::string_view op) {
  const Node* node = value != nullptr ? value->producer() : nullptr;
  return node != nullptr && node->callee == nullptr && node->op().domain == "onnx" && node->op().name == op;
}

const Tensor& tensor_of(const Datum& output) {
  if (!output.tensor) fail("an output of its body is not a tensor");
  return output.tensor;
}

}  // namespace regraft::onnx
