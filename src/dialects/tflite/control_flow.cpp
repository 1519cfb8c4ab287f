#include "dialects/tflite/control_flow.h"

#include "dialects/tflite/file_state.h"
#include "ir/evaluation.h"
#include "support/error.h"

namespace regraft::tfl {
namespace {

/// A subgraph that is inferred and ready to run. Text can make one run itself, so it counts how many are open.
class Callee {
 public:
  Callee(const Evaluation& call, std::string_view attribute) : call_(call) {
    const std::string number = std::to_string(call.int_attribute(attribute));
    for (const Function& function : call.node().graph().model().functions) {
      if (function.op->domain == kSubgraphDomain && function.op->name == number) graph_ = function.body;
    }
    if (graph_ == nullptr) fail("there is no subgraph {}", number);
    if (open_count >= 2 * Graph::kDeepestNesting) fail("subgraphs are nested too deep");
    graph_->sort();
    infer(*graph_);
    ++open_count;
  }
  Callee(const Callee&) = delete;
  Callee& operator=(const Callee&) = delete;
  ~Callee() { --open_count; }

  std::vector<Datum> operator()(std::vector<Datum> inputs, size_t result_count) const {
    if (graph_->outputs().size() != result_count) {
      fail("its subgraph has {} outputs, not {}", graph_->outputs().size(), result_count);
    }
    return call_.run(*graph_, std::move(inputs));
  }

 private:
  static inline thread_local int open_count = 0;

  const Evaluation& call_;
  Graph* graph_ = nullptr;
};

std::vector<Datum> operands_from(const Evaluation& call, size_t first) {
  std::vector<Datum> operands;
  for (size_t i = first; i < call.operand_count(); ++i) operands.push_back(call.datum(i));
  return operands;
}

bool holds(const Tensor& condition) {
  if (!condition || condition.dtype() != DType::kBool || condition.size() != 1) fail("its condition is not one bool");
  return condition.integer(0) != 0;
}

void infer_nothing(Inference& /*call*/) {}

void evaluate_if(Evaluation& call) {
  const Callee branch(call, holds(call.tensor(0)) ? "then_subgraph_index" : "else_subgraph_index");
  call.results() = branch(operands_from(call, 1), call.result_count());
}

void evaluate_while(Evaluation& call) {
  const Callee condition(call, "cond_subgraph_index");
  const Callee body(call, "body_subgraph_index");
  std::vector<Datum> state = operands_from(call, 0);
  if (state.size() != call.result_count()) fail("it has {} operands and {} results", state.size(), call.result_count());
  while (holds(condition(state, 1)[0].tensor)) state = body(state, state.size());
  call.results() = std::move(state);
}

}  // namespace

std::vector<Semantics> control_flow_semantics() {
  return {{"IF", infer_nothing, evaluate_if}, {"WHILE", infer_nothing, evaluate_while}};
}

}  // namespace regraft::tfl
