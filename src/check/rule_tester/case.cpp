#include "check/rule_tester/case.h"

#include <algorithm>
#include <map>

#include "ir/clone.h"
#include "ir/inference.h"
#include "ir/names.h"
#include "ir/pruning.h"
#include "ir/text_reader.h"
#include "lang/examples.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tester {
namespace {

constexpr int64_t kLongestSteering = 32;

size_t place_of(const Value& input) {
  const auto inputs = input.graph().inputs();
  return std::ranges::find(inputs, &input) - inputs.begin();
}

bool symbols_agree(const Case& sample) {
  std::map<std::string_view, int64_t> sizes;
  for (size_t i = 0; i < sample.inputs.size(); ++i) {
    const std::optional<Shape>& shape = sample.graph().inputs()[i]->type.shape;
    for (size_t axis = 0; shape && axis < shape->size(); ++axis) {
      const int64_t size = sample.inputs[i].extents()[axis];
      const std::optional<std::string_view> name = (*shape)[axis].name();
      if (name && sizes.try_emplace(*name, size).first->second != size) return false;
    }
  }
  return true;
}

bool scales_fit(const Value& leaf, const Tensor& tensor) {
  const Quantization* quantization = leaf.type.quantization.get();
  return quantization == nullptr || quantization->scales.size() == 1 ||
         (quantization->axis < tensor.rank() &&
          tensor.extents()[quantization->axis] == std::ssize(quantization->scales));
}

/// The example alone, on its own lines of the rule file, so that an error points there.
Source example_source(const Source& file, Span span, std::string_view dialect) {
  std::string text(file.text({0, span.begin}));
  std::ranges::replace_if(
      text, [](char c) { return c != '\n'; }, ' ');
  if (!file.text(span).starts_with("dialect")) text.insert(0, fmt::format("dialect {} ", dialect));
  return {file.name(), text.append(file.text(span))};
}

}  // namespace

bool Case::is_large() const {
  return std::ranges::any_of(inputs, [](const Tensor& input) { return input.size() > kMostElements; });
}

Case Case::copy() const {
  Case twin{clone_model(*model), inputs};
  twin.model->keep_alive(model);
  return twin;
}

std::vector<Value*> Case::leaves() const {
  std::vector<Value*> found = graph().constants();
  found.insert(found.begin(), graph().inputs().begin(), graph().inputs().end());
  std::erase_if(found, [](const Value* leaf) { return !holds_numbers(leaf->type.dtype); });
  return found;
}

const Tensor& Case::tensor_of(const Value& leaf) const {
  return leaf.is_input() ? inputs[place_of(leaf)] : leaf.constant;
}

void Case::set(Value& leaf, Tensor tensor) {
  leaf.type.dtype = tensor.dtype();
  Shape shape = shape_of(tensor.extents());
  for (size_t axis = 0; leaf.type.rank() == tensor.rank() && axis < shape.size(); ++axis) {
    if (!(*leaf.type.shape)[axis].is_static()) shape[axis] = (*leaf.type.shape)[axis];
  }
  if (leaf.type.shape) leaf.type.shape = std::move(shape);
  if (leaf.declared) leaf.declared = std::make_shared<const Type>(leaf.type);
  (leaf.is_input() ? inputs[place_of(leaf)] : leaf.constant) = std::move(tensor);
}

void Case::resize(int64_t from, int64_t to, bool steering_too) {
  for (Value* leaf : leaves()) {
    const Tensor tensor = tensor_of(*leaf);
    const bool is_list = steers(*leaf);
    Integers sizes = is_list ? tensor.integers() : tensor.extents();
    if (std::ranges::count(sizes, from) == 0 || (is_list && !steering_too)) continue;
    std::ranges::replace(sizes, from, to);
    if (!is_list && product(sizes) > kMostElements) continue;
    set(*leaf, is_list ? integer_tensor(tensor.dtype(), tensor.extents(), sizes) : resized(tensor, sizes));
  }
}

void Case::retype(DType from, DType to) {
  for (Value* leaf : leaves()) {
    if (leaf->type.dtype == from && !leaf->type.quantization && !steers(*leaf))
      set(*leaf, converted(tensor_of(*leaf), to));
  }
}

Value& Case::add_input(Tensor tensor, std::shared_ptr<const Quantization> quantization) {
  Type type = tensor.type();
  type.quantization = std::move(quantization);
  inputs.push_back(std::move(tensor));
  return graph().add_input({}, std::move(type));
}

bool Case::settle() {
  remove_unreachable(graph());
  for (size_t i = inputs.size(); i-- > 0;) {
    if (!graph().inputs()[i]->uses().empty()) continue;
    graph().remove_input(*graph().inputs()[i]);
    inputs.erase(inputs.begin() + static_cast<ptrdiff_t>(i));
  }
  if (!symbols_agree(*this)) return false;
  if (!std::ranges::all_of(leaves(), [this](const Value* leaf) { return scales_fit(*leaf, tensor_of(*leaf)); })) {
    return false;
  }
  infer_inputs(graph());
  for (Node& node : graph()) {
    if (!admit_and_infer(node)) return false;
  }
  return true;
}

bool steers(const Value& leaf) {
  const DType dtype = leaf.type.dtype;
  if ((dtype != DType::kI64 && dtype != DType::kI32) || leaf.type.quantization) return false;
  const std::optional<Extents> extents = leaf.type.extents();
  return extents && extents->size() <= 2 && product(*extents) <= kLongestSteering &&
         std::ranges::any_of(leaf.uses(), [](const Use& use) {
           const Op& op = use.node->op();
           if (use.operand > 0) return !op.has(Op::kElementwise) && !is_named(op, "MatMul Gemm Clip");
           return is_named(op,
                           "BroadcastArgs BROADCAST_ARGS ConstantOfShape Fill FILL Range RANGE SPLIT tf.Split "
                           "tf.Concat TRANSPOSE_CONV "
                           "Conv2DBackpropInput Conv3DBackpropInputV2 RandomUniform RandomStandardNormal");
         });
}

bool admit_and_infer(Node& node) {
  try {
    return (node.op().dialect == nullptr || !node.op().dialect->admit(node)) && !infer(node);
  } catch (const Error&) {
    return false;
  }
}

void import_opsets(Graph& graph, const Subject& subject, Dice* dice) {
  for (const Dialect* dialect : subject.dialects) {
    if (graph.opset(dialect->name())) continue;
    graph.opsets.push_back(
        {dialect->name(), dice != nullptr ? draw_opset(*dice, *dialect) : dialect->default_version()});
  }
}

std::vector<Case> read_examples(const Subject& subject, Dice& dice) {
  const Location& location = subject.rule->location;
  const Examples examples = examples_of(*location.source, location.span);
  std::vector<Case> cases;
  for (const Span span : examples.graphs) {
    const std::string_view dialect = examples.dialect.empty() ? subject.dialect->name() : examples.dialect;
    Case& sample = cases.emplace_back();
    sample.model = read_text(example_source(*location.source, span, dialect));
    import_opsets(sample.graph(), subject, nullptr);
    std::map<std::string_view, int64_t> sizes;
    for (const Value* input : sample.graph().inputs()) {
      const Type& type = input->type;
      Extents extents;
      for (const Dim dim : type.shape.value_or(Shape())) {
        extents.push_back(dim.is_static() ? dim.value()
                                          : sizes.try_emplace(dim.name().value_or(""), 2 + sizes.size()).first->second);
      }
      if (!type.is_tensor() || !type.shape || !holds_numbers(type.dtype) ||
          product(extents) > Case::kMostExampleElements) {
        location.source->fail_at(span,
                                 fmt::format("the input '{}' must be a tensor of known rank with at most {} numbers",
                                             printable(input->name), Case::kMostExampleElements));
      }
      sample.inputs.push_back(input->default_value ? input->default_value
                                                   : draw_tensor(dice, subject, type.dtype, extents, Range::kPositive));
    }
    for (Value* input : sample.graph().inputs()) input->default_value = {};
    for (Node& node : sample.graph()) node.marks.assign(subject.marks.begin(), subject.marks.end());
  }
  return cases;
}

}  // namespace regraft::tester
