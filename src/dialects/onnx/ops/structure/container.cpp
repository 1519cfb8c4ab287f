// Sequences and optionals. The element type of a sequence holds for each of its tensors.

#include <algorithm>
#include <numeric>

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/bodies.h"
#include "dialects/onnx/ops/structure/families.h"
#include "dialects/onnx/ops/structure/movement.h"

namespace regraft::onnx {
namespace {

using Sequence = std::vector<Datum>;

/// Splitting an empty tensor could otherwise give any number of parts.
constexpr int64_t kLongestSequence = int64_t{1} << 24;

Datum datum_of(Sequence sequence) { return {{}, std::make_shared<const Sequence>(std::move(sequence))}; }

const Sequence& sequence_operand(const Evaluation& call, size_t index) {
  if (!call.datum(index).sequence) fail("operand {} is not a sequence", index);
  return *call.datum(index).sequence;
}

Type tensor_type(const Type& type) { return type.is_tensor() ? type : Type::tensor(DType::kUnknown); }

Type element_type(const Type& type) { return tensor_type(type.kind == Type::Kind::kSequence ? *type.element : Type()); }

void set_sequence(Inference& call, const Type& element, size_t result = 0) {
  call.set_type(result, Type::container(Type::Kind::kSequence, tensor_type(element)));
}

void infer_sequence_empty(Inference& call) {
  set_sequence(call, Type::tensor(call.has_attribute("dtype") ? dtype_attribute(call, "dtype") : DType::kF32));
}

void infer_sequence_construct(Inference& call) {
  Type element = call.type(0);
  for (size_t i = 1; i < call.operand_count(); ++i) element = either(element, call.type(i));
  set_sequence(call, element);
}

void evaluate_sequence_construct(Evaluation& call) {
  Sequence sequence(call.operand_count());
  for (size_t i = 0; i < sequence.size(); ++i) sequence[i].tensor = call.tensor(i);
  call.set(0, datum_of(std::move(sequence)));
}

void infer_sequence_insert(Inference& call) {
  const Type& added = call.type(1);
  const bool first = is_result_of(call.node().operand(0), "SequenceEmpty");
  set_sequence(call, first ? added : either(element_type(call.type(0)), added));
}

void evaluate_sequence_insert(Evaluation& call) {
  Sequence sequence = sequence_operand(call, 0);
  const int64_t length = std::ssize(sequence);
  const int64_t position = call.has_operand(2) ? only_integer(call.tensor(2)) : length;
  sequence.insert(sequence.begin() + (position == length ? length : normalize_index(position, length)),
                  Datum{call.tensor(1)});
  call.set(0, datum_of(std::move(sequence)));
}

void infer_sequence_erase(Inference& call) { set_sequence(call, element_type(call.type(0))); }

void evaluate_sequence_erase(Evaluation& call) {
  Sequence sequence = sequence_operand(call, 0);
  const int64_t position = call.has_operand(1) ? only_integer(call.tensor(1)) : -1;
  sequence.erase(sequence.begin() + normalize_index(position, std::ssize(sequence)));
  call.set(0, datum_of(std::move(sequence)));
}

void infer_sequence_at(Inference& call) { call.set_type(0, element_type(call.type(0))); }

void evaluate_sequence_at(Evaluation& call) {
  const Sequence& sequence = sequence_operand(call, 0);
  call.set(0, sequence[normalize_index(only_integer(call.tensor(1)), std::ssize(sequence))]);
}

void infer_sequence_length(Inference& call) { call.set_tensor(0, DType::kI64, Shape{}); }

void evaluate_sequence_length(Evaluation& call) {
  call.allocate().set_integer(0, std::ssize(sequence_operand(call, 0)));
}

bool drops_axis(const Call& call) { return !call.has_operand(1) && call.int_attribute("keepdims") == 0; }

/// The size that all parts have along the axis, if they have one.
Dim part_size(const Inference& call, Dim total) {
  if (!call.has_operand(1)) return 1;
  const std::optional<Dims> split = list_operand(call, 1);
  if (!split || split->empty() || std::ranges::count(*split, split->front()) != std::ssize(*split)) return {};
  return call.type(1).rank() == 1 || floor_mod(total, split->front()).is(0) ? split->front() : Dim();
}

void infer_split_to_sequence(Inference& call) {
  std::optional<Shape> shape = call.shape(0);
  // By the specification `keepdims` counts only without a split, but ONNX Runtime heeds it for a scalar one.
  if (call.has_operand(1) && call.int_attribute("keepdims") == 0 && call.type(1).rank() != 1) shape.reset();
  if (shape) {
    const auto size = shape->begin() + normalize_axis(call.int_attribute("axis"), shape->size());
    *size = part_size(call, *size);
    if (drops_axis(call)) shape->erase(size);
  }
  set_sequence(call, Type::tensor(call.dtype(0), std::move(shape)));
}

Extents part_sizes(const Evaluation& call, int64_t total) {
  if (call.has_operand(1) && call.tensor(1).rank() > 0) {
    Extents sizes = call.tensor(1).integers();
    if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; }) ||
        !std::accumulate(sizes.begin(), sizes.end(), Dim(0)).is(total)) {
      fail("its parts do not add up to {}", total);
    }
    return sizes;
  }
  if (call.has_operand(1) && call.int_attribute("keepdims") == 0) fail("runtimes disagree on keepdims beside a split");
  const int64_t size = call.has_operand(1) ? only_integer(call.tensor(1)) : 1;
  if (size < 1) fail("its split must be positive");
  if (total / size > kLongestSequence) fail("it has more than {} parts", kLongestSequence);
  Extents sizes(total / size, size);
  if (total % size != 0) sizes.push_back(total % size);
  return sizes;
}

void evaluate_split_to_sequence(Evaluation& call) {
  const Tensor& input = call.tensor(0);
  const size_t axis = normalize_axis(call.int_attribute("axis"), input.rank());
  Sequence parts;
  int64_t first = 0;
  for (const int64_t size : part_sizes(call, input.extents()[axis])) {
    parts.push_back({drops_axis(call) ? pick_along(input, axis, first) : slice_along(input, axis, first, size)});
    first += size;
  }
  call.set(0, datum_of(std::move(parts)));
}

void infer_concat_from_sequence(Inference& call) {
  Type type = element_type(call.type(0));
  if (type.shape) {
    const bool stacks = call.int_attribute("new_axis") != 0;
    const size_t axis = normalize_axis(call.int_attribute("axis"), type.shape->size() + (stacks ? 1 : 0));
    if (stacks) type.shape->emplace(type.shape->begin() + axis);
    (*type.shape)[axis] = Dim();
  }
  call.set_type(0, std::move(type));
}

void evaluate_concat_from_sequence(Evaluation& call) {
  std::vector<Tensor> parts;
  for (const Datum& part : sequence_operand(call, 0)) parts.push_back(part.tensor.loaded());
  if (parts.empty()) fail("its sequence is empty");
  const int64_t axis = call.int_attribute("axis");
  call.set(0, call.int_attribute("new_axis") != 0 ? stack(parts, axis)
                                                  : concatenate(parts, normalize_axis(axis, parts[0].rank())));
}

void infer_sequence_map(Inference& call) {
  if (call.before_evaluation()) return;
  Graph& body = call.graph_attribute("body");
  require_signature(body, call.operand_count(), call.result_count());
  std::vector<Type> inputs(call.operand_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = call.type(i).kind == Type::Kind::kSequence ? element_type(call.type(i)) : call.type(i);
  }
  const std::vector<Type> outputs = infer_body(body, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) set_sequence(call, outputs[i], i);
}

void evaluate_sequence_map(Evaluation& call) {
  Graph& body = call.graph_attribute("body");
  require_signature(body, call.operand_count(), call.result_count());
  const size_t length = sequence_operand(call, 0).size();
  std::vector<Sequence> results(call.result_count());
  for (size_t position = 0; position < length; ++position) {
    std::vector<Datum> inputs(call.operand_count());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Datum& operand = call.datum(i);
      if (operand.sequence && operand.sequence->size() != length) fail("its sequences differ in length");
      inputs[i] = operand.sequence ? (*operand.sequence)[position] : operand;
    }
    const std::vector<Datum> outputs = call.run(body, std::move(inputs));
    for (size_t i = 0; i < results.size(); ++i) results[i].push_back({tensor_of(outputs[i])});
  }
  for (size_t i = 0; i < results.size(); ++i) call.set(i, datum_of(std::move(results[i])));
}

/// An optional that holds something is that thing at run time, and its operators accept the thing too.
const Type& held_type(const Type& type) { return type.kind == Type::Kind::kOptional ? *type.element : type; }

void infer_optional(Inference& call) {
  const Type* written = std::get_if<Type>(call.node().find_attribute("type"));
  Type element = call.has_operand(0) ? held_type(call.type(0)) : Type();
  if (!call.has_operand(0) && written != nullptr) element = *written;
  call.set_type(0, Type::container(Type::Kind::kOptional, std::move(element)));
}

void evaluate_optional(Evaluation& call) { call.set(0, call.has_operand(0) ? call.datum(0) : Datum()); }

void infer_optional_has_element(Inference& call) { call.set_tensor(0, DType::kBool, Shape{}); }

void evaluate_optional_has_element(Evaluation& call) {
  call.allocate().set_integer(0, call.has_operand(0) && !call.datum(0).is_empty() ? 1 : 0);
}

void infer_optional_get_element(Inference& call) { call.set_type(0, held_type(call.type(0))); }

void evaluate_optional_get_element(Evaluation& call) {
  if (call.datum(0).is_empty()) fail("the optional is empty");
  call.set(0, call.datum(0));
}

}  // namespace

std::vector<Semantics> container_semantics() {
  return {
      {"ConcatFromSequence", infer_concat_from_sequence, evaluate_concat_from_sequence},
      {"Optional", infer_optional, evaluate_optional},
      {"OptionalGetElement", infer_optional_get_element, evaluate_optional_get_element},
      {"OptionalHasElement", infer_optional_has_element, evaluate_optional_has_element},
      {"SequenceAt", infer_sequence_at, evaluate_sequence_at},
      {"SequenceConstruct", infer_sequence_construct, evaluate_sequence_construct},
      {"SequenceEmpty", infer_sequence_empty, evaluate_sequence_construct},
      {"SequenceErase", infer_sequence_erase, evaluate_sequence_erase},
      {"SequenceInsert", infer_sequence_insert, evaluate_sequence_insert},
      {"SequenceLength", infer_sequence_length, evaluate_sequence_length},
      {"SequenceMap", infer_sequence_map, evaluate_sequence_map},
      {"SplitToSequence", infer_split_to_sequence, evaluate_split_to_sequence},
  };
}

}  // namespace regraft::onnx
