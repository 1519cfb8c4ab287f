#include "check/interpreter.h"

#include <algorithm>
#include <new>
#include <set>
#include <unordered_map>

#include "engine/outline.h"
#include "ir/calls.h"
#include "ir/dialect.h"
#include "ir/evaluation.h"
#include "ir/stand_in.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

/// Nodes and bodies that one run may start, which ends a loop that never does.
constexpr int64_t kMostSteps = 10'000'000;

/// Inference makes a node opaque if it can never run. That is no fault in a branch that is not
/// taken, and elsewhere evaluation tells why, so such a node is presented anew for a while.
class Presented {
 public:
  explicit Presented(Node& node) : node_(node), view_(node.view) {
    if (view_ == Node::View::kOpaque && node.op().dialect != nullptr) node.op().dialect->present(node);
  }
  Presented(const Presented&) = delete;
  Presented& operator=(const Presented&) = delete;
  ~Presented() { node_.view = view_; }

 private:
  Node& node_;
  Node::View view_;
};

/// Such as a stray constant of a dtype that is not supported: it reads nothing, and nothing reads it.
bool is_stray(Node& node) {
  const auto is_read = [](const Value* result) { return result != nullptr && !result->uses().empty(); };
  if (node.operand_count() > 0 || node.callee != nullptr || !node.bodies().empty()) return false;
  if (std::ranges::any_of(node.results(), is_read)) return false;
  const Presented presented(node);
  return !can_evaluate(node);
}

void find_unevaluable(Node& node, std::set<const Function*>& seen, std::set<std::string>& names) {
  const auto name = [&] { return printable(operator_name(node)); };
  if (is_stray(node)) return;
  if (node.callee == nullptr) {
    const Presented presented(node);
    if (!can_evaluate(node)) names.insert(name());
  } else if (seen.insert(node.callee).second) {
    const std::vector<const Facts*> operands(node.operands().begin(), node.operands().end());
    try {
      const std::unique_ptr<Model> instance = instantiate(node, operands);
      for (Node& inner : instance->graph()) find_unevaluable(inner, seen, names);
    } catch (const Error& error) {
      names.insert(fmt::format("{} ({})", name(), error.what()));
    }
  }
  for (const Graph* body : node.bodies()) {
    for (Node& inner : *body) find_unevaluable(inner, seen, names);
  }
}

/// Holds the values of one model: the one that is run, or the instance of a call.
class Interpreter {
 public:
  Interpreter(int64_t& steps, const RunListener& listener) : steps_(steps), listener_(listener) {}

  std::vector<Datum> run(Node& node, FunctionRef<Datum(const Value&)> given) {
    for_each_read(node, [&](Use use) {
      const Value& value = *use.node->operand(use.operand);
      data_[value.id()] = given(value);
    });
    run(node);
    return read(node.results());
  }

  std::vector<Datum> run(const Graph& graph, std::vector<Datum> inputs) {
    if (inputs.size() != graph.inputs().size()) {
      fail("its body takes {} inputs, not {}", graph.inputs().size(), inputs.size());
    }
    count_step();
    for (size_t i = 0; i < inputs.size(); ++i) data_[graph.inputs()[i]->id()] = std::move(inputs[i]);
    const std::vector<Step>& steps = plan(graph);
    for (const Step& step : steps) {
      run(*step.node);
      for (const Value* value : step.last_uses) data_[value->id()] = {};
    }
    std::vector<Datum> outputs = read(graph.outputs());
    for (const Value* output : graph.outputs()) {
      if (output != nullptr && &output->graph() == &graph) data_[output->id()] = {};
    }
    return outputs;
  }

 private:
  struct Step {
    Node* node;
    std::vector<const Value*> last_uses;
  };

  const std::vector<Step>& plan(const Graph& graph) {
    const auto [entry, added] = plans_.try_emplace(&graph);
    std::vector<Step>& steps = entry->second;
    if (!added) return steps;
    std::unordered_map<const Value*, size_t> last_step;
    const auto note = [&](std::span<Value* const> values) {
      for (const Value* value : values) {
        if (value != nullptr && &value->graph() == &graph && !value->is_output()) last_step[value] = steps.size();
      }
    };
    const auto note_reads = [&note](Node& node) {
      note(node.operands());
      for (const Graph* body : node.bodies()) note(body->outputs());
    };
    for (Node& node : graph) {
      if (is_stray(node)) continue;
      note_reads(node);
      note(node.results());
      for (const Graph* body : node.bodies()) body->for_each_node(note_reads);
      steps.push_back({&node, {}});
    }
    for (const auto& [value, step] : last_step) {
      if (value->producer() != nullptr || value->is_input()) steps[step].last_uses.push_back(value);
    }
    return steps;
  }

  std::vector<Datum> read(std::span<Value* const> values) {
    std::vector<Datum> data(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const Value* value = values[i];
      if (value == nullptr) continue;
      data[i] = value->producer() != nullptr || value->is_input() ? data_[value->id()] : Datum{value->constant};
    }
    return data;
  }

  void run(Node& node) {
    if (listener_) listener_(node);
    try {
      compute(node);
    } catch (const Error& error) {
      fail("{}: {}", describe(node), error.what());
    } catch (const std::bad_alloc&) {
      fail("{}: its result does not fit in memory", describe(node));
    }
  }

  void compute(Node& node) {
    count_step();
    const Presented presented(node);
    const auto run_body = [this](Graph& body, std::vector<Datum> inputs) { return run(body, std::move(inputs)); };
    const BodyRunner runner(run_body);
    std::vector<Datum> operands = read(node.operands());
    std::vector<Datum> results =
        node.callee != nullptr ? call(node, std::move(operands)) : evaluate(node, std::move(operands), &runner);
    for (const Value* result : node.results()) {
      if (result != nullptr) data_[result->id()] = std::move(results[result->result_index()]);
    }
  }

  std::vector<Datum> call(const Node& node, std::vector<Datum> operands) {
    std::vector<Facts> facts(operands.size());
    std::vector<const Facts*> given(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      if (node.operand(i) == nullptr) continue;
      facts[i].type = operands[i].tensor ? operands[i].tensor.type() : node.operand(i)->type;
      facts[i].type.quantization = node.operand(i)->type.quantization;
      given[i] = &facts[i];
    }
    const std::unique_ptr<Model> instance = instantiate(node, given);
    operands.resize(instance->graph().inputs().size());
    return Interpreter(steps_, listener_).run(instance->graph(), std::move(operands));
  }

  void count_step() {
    if (++steps_ > kMostSteps) fail("the model has not finished after {} steps", kMostSteps);
  }

  std::unordered_map<uint32_t, Datum> data_;
  std::unordered_map<const Graph*, std::vector<Step>> plans_;
  int64_t& steps_;
  const RunListener& listener_;
};

void require_tensor(const Value& value, std::string_view role) {
  if (value.type.is_tensor() || value.type.kind == Type::Kind::kUnknown) return;
  fail("the {} '{}' is {}, and only tensors are supported", role, printable(value.name),
       printable(to_string(value.type)));
}

bool fits(const Tensor& tensor, const Type& type) {
  if (type.dtype != DType::kUnknown && type.dtype != tensor.dtype()) return false;
  return !type.shape || std::ranges::equal(*type.shape, tensor.extents(),
                                           [](Dim dim, int64_t extent) { return !dim.is_static() || dim.is(extent); });
}

std::vector<Datum> bind_inputs(const Graph& graph, const NamedTensors& given) {
  std::vector<std::string_view> names;
  std::unordered_map<std::string_view, size_t> positions;
  for (const Value* input : graph.inputs()) {
    require_tensor(*input, "input");
    positions.emplace(input->name, names.size());
    names.push_back(input->name);
  }
  std::vector<Datum> data(names.size());
  for (const auto& [name, tensor] : given) {
    const auto found = positions.find(name);
    if (found == positions.end()) {
      const std::string hint = printable(did_you_mean(name, names));
      fail("the model has no input '{}'{}{}", printable(name), hint.empty() ? "" : "; ", hint);
    }
    const Type& type = graph.inputs()[found->second]->type;
    if (!fits(tensor, type)) {
      fail("the input '{}' must be {}, not {}", printable(name), printable(to_string(type)), to_string(tensor.type()));
    }
    data[found->second].tensor = tensor;
  }
  for (size_t i = 0; i < data.size(); ++i) {
    if (!data[i].tensor) data[i].tensor = graph.inputs()[i]->default_value;
    if (!data[i].tensor) fail("the input '{}' is missing", printable(names[i]));
  }
  return data;
}

NamedTensors run_graph(const Graph& graph, const NamedTensors& inputs, const RunListener& listener) {
  int64_t steps = 0;
  std::vector<Datum> data = Interpreter(steps, listener).run(graph, bind_inputs(graph, inputs));
  NamedTensors outputs;
  for (size_t i = 0; i < data.size(); ++i) {
    const std::string_view name = graph.outputs()[i]->name;
    if (!data[i].tensor) fail("the output '{}' is not a tensor", printable(name));
    outputs.emplace_back(name, std::move(data[i].tensor));
  }
  return outputs;
}

/// A model may convert an infinity to an integer and then discard it, as T5 does for its position buckets. Gives the
/// outputs if they are the same whatever the conversion gives.
std::optional<NamedTensors> run_with_stand_ins(const Graph& graph, const NamedTensors& inputs,
                                               const RunListener& listener) {
  const auto same = [](const auto& a, const auto& b) { return identical(a.second, b.second); };
  std::optional<NamedTensors> agreed;
  try {
    for (const auto choice : {StandIn::Choice::kLowest, StandIn::Choice::kZero, StandIn::Choice::kHighest}) {
      const StandIn stand_in(choice);
      NamedTensors outputs = run_graph(graph, inputs, listener);
      if (agreed && !std::ranges::equal(*agreed, outputs, same)) return std::nullopt;
      agreed = std::move(outputs);
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return agreed;
}

}  // namespace

std::vector<std::string> unevaluable_operators(Model& model) {
  model.graph().sort();
  infer(model.graph());
  std::set<const Function*> seen;
  std::set<std::string> names;
  for (Node& node : model.graph()) find_unevaluable(node, seen, names);
  return {names.begin(), names.end()};
}

std::set<std::string> unevaluable_operators(Node& node) {
  std::set<const Function*> seen;
  std::set<std::string> names;
  find_unevaluable(node, seen, names);
  return names;
}

void require_fitting_inputs(const Model& model, const NamedTensors& inputs) { bind_inputs(model.graph(), inputs); }

std::vector<Datum> run_node(Node& node, FunctionRef<Datum(const Value&)> read) {
  int64_t steps = 0;
  return Interpreter(steps, nullptr).run(node, read);
}

std::string list_unevaluable(Model& model) {
  std::string names;
  for (const std::string& name : unevaluable_operators(model)) add_item(names, printable(name));
  return names;
}

NamedTensors run_model(Model& model, const NamedTensors& inputs, const RunListener& listener) {
  const std::string unevaluable = list_unevaluable(model);
  if (!unevaluable.empty()) fail("these operators cannot be evaluated: {}", unevaluable);
  const Graph& graph = model.graph();
  for (const Value* output : graph.outputs()) require_tensor(*output, "output");

  const StandIn none(StandIn::Choice::kNone);
  try {
    return run_graph(graph, inputs, listener);
  } catch (const Error&) {
    std::optional<NamedTensors> outputs = none.was_asked() ? run_with_stand_ins(graph, inputs, listener) : std::nullopt;
    if (!outputs) throw;
    return *std::move(outputs);
  }
}

}  // namespace regraft
