// If, Loop and Scan.

#include <algorithm>
#include <limits>

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/bodies.h"
#include "dialects/onnx/ops/structure/families.h"
#include "dialects/onnx/ops/structure/movement.h"

namespace regraft::onnx {
namespace {

Answer truth_of(const Facts& condition) {
  const std::optional<Dims> contents = condition.contents();
  return contents && contents->size() == 1 ? !equal(contents->front(), 0) : Answer::kUnknown;
}

std::string_view branch_name(bool condition) { return condition ? "then_branch" : "else_branch"; }

Graph* chosen_branch(const Node& node) {
  const Answer truth = node.operand(0) != nullptr ? truth_of(*node.operand(0)) : Answer::kUnknown;
  if (truth == Answer::kUnknown || node.view == Node::View::kOpaque) return nullptr;
  Graph* const* branch = std::get_if<Graph*>(node.find_attribute(branch_name(truth == Answer::kYes)));
  return branch != nullptr ? *branch : nullptr;
}

void infer_if(Inference& call) {
  if (call.before_evaluation()) return;
  const Answer truth = truth_of(call.operand(0));
  Graph& then_branch = call.graph_attribute(branch_name(true));
  Graph& else_branch = call.graph_attribute(branch_name(false));
  require_signature(then_branch, 0, call.result_count());
  require_signature(else_branch, 0, call.result_count());
  const uint64_t mark = Dim::fresh_mark();
  infer(then_branch);
  infer(else_branch);
  for (size_t i = 0; i < call.result_count(); ++i) {
    const Value& a = *(truth == Answer::kNo ? else_branch : then_branch).outputs()[i];
    const Value& b = *(truth == Answer::kYes ? then_branch : else_branch).outputs()[i];
    call.set_type(i, forget_newer(either(a.type, b.type), mark));
    // Elements merge as the sizes of a shape do.
    const Type contents = either(Type::tensor(DType::kI64, a.contents()), Type::tensor(DType::kI64, b.contents()));
    if (std::optional<Dims> elements = forget_newer(contents, mark).shape) call.set_elements(i, *std::move(elements));
  }
}

void evaluate_if(Evaluation& call) {
  Graph& branch = call.graph_attribute(branch_name(only_integer(call.tensor(0)) != 0));
  require_signature(branch, 0, call.result_count());
  call.results() = call.run(branch, {});
}

/// The type of `count` tensors of type `slice`, stacked along a new axis.
Type stacked_type(const Type& slice, int64_t axis, Dim count) {
  if (!slice.shape) return Type::tensor(slice.dtype);
  Shape shape = *slice.shape;
  const int64_t rank = std::ssize(shape) + 1;
  if (axis < -rank || axis >= rank) return Type::tensor(slice.dtype);
  // Without an iteration, a runtime has nothing to take a size from that the model leaves open.
  if (count.lowest() < 1) std::ranges::replace_if(shape, std::not_fn(&Dim::is_static), Dim());
  shape.insert(shape.begin() + normalize_axis(axis, rank), count);
  return Type::tensor(slice.dtype, std::move(shape));
}

/// Stacks what a body gave for one of its outputs in each iteration.
Tensor stacked(std::vector<Tensor> slices, const Value& output, int64_t axis) {
  if (!slices.empty()) return stack(std::move(slices), axis);
  const Type type = stacked_type(output.type, axis, 0);
  const std::optional<Extents> extents = type.extents();
  if (!extents || type.dtype == DType::kUnknown) fail("without an iteration, the shape of a result is not defined");
  return Tensor::allocate(type.dtype, *extents);
}

/// A Loop's operands, and its body's inputs, start with a count and a condition.
constexpr size_t kLoopControls = 2;

/// The number of values that a Loop carries besides its condition.
size_t loop_state_count(const Call& call, const Graph& body) {
  const size_t carried = std::max(call.operand_count(), kLoopControls) - kLoopControls;
  if (call.result_count() < carried) fail("it has fewer results than carried values");
  require_signature(body, kLoopControls + carried, 1 + call.result_count());
  return carried;
}

/// The count and the condition are scalars, unless the body asks for vectors of one element.
Extents control_extents(const Value& input) {
  return input.declared && input.declared->rank().value_or(0) > 0 ? Extents{1} : Extents{};
}

const Value* behind_identities(const Value* value) {
  while (is_result_of(value, "Identity")) value = value->producer()->operand(0);
  return value;
}

Dim trip_count(const Inference& call, const Graph& body) {
  const Answer starts = call.has_operand(1) ? truth_of(call.operand(1)) : Answer::kYes;
  if (starts == Answer::kNo) return 0;
  const Value* condition = body.outputs()[0];
  const bool goes_on = truth_of(*condition) == Answer::kYes || behind_identities(condition) == body.inputs()[1];
  return starts == Answer::kYes && goes_on && call.has_operand(0) ? max(scalar_operand(call, 0), 0) : Dim();
}

/// The tensor that each iteration adds to a carried sequence that starts empty, or null.
const Value* collected_tensor(const Call& call, const Graph& body, size_t state) {
  const Value* next = behind_identities(body.outputs()[1 + state]);
  if (!is_result_of(call.node().operand(kLoopControls + state), "SequenceEmpty") ||
      !is_result_of(next, "SequenceInsert") || next->producer()->operand(0) != body.inputs()[kLoopControls + state]) {
    return nullptr;
  }
  return next->producer()->operand(1);
}

void infer_loop(Inference& call) {
  if (call.before_evaluation()) return;
  Graph& body = call.graph_attribute("body");
  const size_t carried = loop_state_count(call, body);
  std::vector<Type> inputs{Type::tensor(DType::kI64, shape_of(control_extents(*body.inputs()[0]))),
                           Type::tensor(DType::kBool, shape_of(control_extents(*body.inputs()[1])))};
  for (size_t i = 0; i < carried; ++i) inputs.push_back(call.type(kLoopControls + i));
  const uint64_t mark = Dim::fresh_mark();
  const std::vector<Type> outputs = infer_repeated_body(body, inputs, 1, 1 + carried);
  Dim trips = trip_count(call, body);
  if (trips.is_unknown()) trips = Dim::fresh();
  for (size_t i = 0; i < carried; ++i) {
    call.set_type(i, trips.lowest() > 0 ? outputs[1 + i] : inputs[kLoopControls + i]);
    if (const Value* tensor = collected_tensor(call, body, i); tensor != nullptr && tensor->type.is_tensor()) {
      call.set_type(i, Type::container(Type::Kind::kSequence, forget_newer(tensor->type, mark)));
    }
  }
  for (size_t i = carried; i < call.result_count(); ++i) call.set_type(i, stacked_type(outputs[1 + i], 0, trips));
}

Datum control_value(const Value& input, DType dtype, int64_t value) {
  Tensor tensor = Tensor::allocate(dtype, control_extents(input));
  tensor.set_integer(0, value);
  return {tensor};
}

void evaluate_loop(Evaluation& call) {
  Graph& body = call.graph_attribute("body");
  const size_t carried = loop_state_count(call, body);
  const int64_t limit = call.has_operand(0) ? only_integer(call.tensor(0)) : std::numeric_limits<int64_t>::max();
  bool goes_on = !call.has_operand(1) || only_integer(call.tensor(1)) != 0;
  std::vector<Datum> inputs{{}, control_value(*body.inputs()[1], DType::kBool, 1)};
  for (size_t i = 0; i < carried; ++i) inputs.push_back(call.datum(kLoopControls + i));
  std::vector<std::vector<Tensor>> slices(call.result_count());
  for (int64_t trip = 0; trip < limit && goes_on; ++trip) {
    inputs[0] = control_value(*body.inputs()[0], DType::kI64, trip);
    const std::vector<Datum> outputs = call.run(body, inputs);
    std::copy_n(outputs.begin(), 1 + carried, inputs.begin() + 1);
    for (size_t i = carried; i < slices.size(); ++i) slices[i].push_back(tensor_of(outputs[1 + i]));
    goes_on = only_integer(tensor_of(outputs[0])) != 0;
    if (!goes_on && !call.has_operand(1) && trip + 1 < limit) {
      fail("runtimes disagree on whether its body can end a loop that has no condition");
    }
  }
  for (size_t i = 0; i < carried; ++i) call.set(i, inputs[kLoopControls + i]);
  for (size_t i = carried; i < slices.size(); ++i)
    call.set(i, stacked(std::move(slices[i]), *body.outputs()[1 + i], 0));
}

/// A Scan's attributes. Its lists have an entry for each operand or result, 0 for the carried ones.
struct ScanLayout {
  explicit ScanLayout(const Call& call) : body(call.graph_attribute("body")) {
    const int64_t scanned = call.int_attribute("num_scan_inputs");
    if (scanned < 1 || static_cast<size_t>(scanned) > call.operand_count()) fail("num_scan_inputs is out of range");
    carried = call.operand_count() - scanned;
    if (call.result_count() < carried) fail("it has fewer results than carried values");
    require_signature(body, call.operand_count(), call.result_count());
    const auto list = [&](std::string_view name, size_t count) {
      Extents entries = call.has_attribute(name) ? call.ints_attribute(name) : Extents(count - carried);
      if (entries.size() != count - carried) fail("{} must have {} entries", name, count - carried);
      entries.insert(entries.begin(), carried, 0);
      return entries;
    };
    input_axes = list("scan_input_axes", call.operand_count());
    input_directions = list("scan_input_directions", call.operand_count());
    output_axes = list("scan_output_axes", call.result_count());
    output_directions = list("scan_output_directions", call.result_count());
  }

  Graph& body;
  size_t carried;
  Extents input_axes;
  Extents input_directions;
  Extents output_axes;
  Extents output_directions;
};

void infer_scan(Inference& call) {
  if (call.before_evaluation()) return;
  const ScanLayout scan(call);
  std::vector<Type> inputs(call.operand_count());
  Dim length;
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = call.type(i);
    if (std::optional<Shape>& shape = inputs[i].shape; i >= scan.carried && shape) {
      length = same_size(length, size_along(call, i, scan.input_axes[i]));
      shape->erase(shape->begin() + normalize_axis(scan.input_axes[i], shape->size()));
    }
  }
  const std::vector<Type> outputs = infer_repeated_body(scan.body, inputs, 0, scan.carried);
  for (size_t i = 0; i < outputs.size(); ++i) {
    call.set_type(i, i < scan.carried ? inputs[i] : stacked_type(outputs[i], scan.output_axes[i], length));
  }
}

void evaluate_scan(Evaluation& call) {
  const ScanLayout scan(call);
  std::vector<Datum> inputs(call.operand_count());
  const auto axis_of = [&](size_t i) { return normalize_axis(scan.input_axes[i], call.tensor(i).rank()); };
  const int64_t length = call.tensor(scan.carried).extents()[axis_of(scan.carried)];
  for (size_t i = 0; i < scan.carried; ++i) inputs[i] = call.datum(i);
  for (size_t i = scan.carried; i < inputs.size(); ++i) same_size(length, call.tensor(i).extents()[axis_of(i)]);
  std::vector<std::vector<Tensor>> slices(call.result_count());
  for (int64_t step = 0; step < length; ++step) {
    for (size_t i = scan.carried; i < inputs.size(); ++i) {
      inputs[i] = {pick_along(call.tensor(i), axis_of(i), scan.input_directions[i] != 0 ? length - 1 - step : step)};
    }
    const std::vector<Datum> outputs = call.run(scan.body, inputs);
    std::copy_n(outputs.begin(), scan.carried, inputs.begin());
    for (size_t i = scan.carried; i < slices.size(); ++i) slices[i].push_back(tensor_of(outputs[i]));
  }
  for (size_t i = 0; i < scan.carried; ++i) call.set(i, inputs[i]);
  for (size_t i = scan.carried; i < slices.size(); ++i) {
    if (scan.output_directions[i] != 0) std::ranges::reverse(slices[i]);
    call.set(i, stacked(std::move(slices[i]), *scan.body.outputs()[i], scan.output_axes[i]));
  }
}

}  // namespace

std::vector<Semantics> control_flow_semantics() {
  return {
      {"If", infer_if, evaluate_if, 0, chosen_branch},
      {"Loop", infer_loop, evaluate_loop},
      {"Scan", infer_scan, evaluate_scan},
  };
}

}  // namespace regraft::onnx
