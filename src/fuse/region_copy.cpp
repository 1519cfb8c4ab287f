#include "fuse/region_copy.h"

#include "ir/clone.h"
#include "ir/dialect.h"
#include "ir/inference.h"

namespace regraft::fuse {

RegionCopy::RegionCopy(const Region& region, std::span<const Stage> lowering) : model_("onnx") {
  Graph& graph = model_.graph();
  const Node& product = *region.front();
  graph.opsets = product.graph().outermost().opsets;
  Value& sums = graph.add_input(product.result()->name, product.result()->type);
  for (const Node* node : region) {
    Value& value = node != &product            ? copy_node(*node)
                   : node->op().name == "Gemm" ? copy_scale_and_bias(*node, sums)
                                               : sums;
    copies_[node->result()] = &value;
    outputs_[node] = graph.outputs().size();
    graph.add_output(append(resolve_op("access", "store"), {&value}));
  }
  rewrite(model_, lowering);
}

Value* RegionCopy::original(const Value& value) const {
  const auto found = originals_.find(&value);
  return found != originals_.end() ? found->second : nullptr;
}

Value* RegionCopy::copy_operand(Value* value) {
  if (value == nullptr) return nullptr;
  if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
  if (value->producer() != nullptr && is_expansion(*value->producer()))
    return copies_[value] = &copy_node(*value->producer());
  Value& copy =
      value->constant ? model_.graph().add_constant(value->constant) : model_.graph().add_input(value->name, {});
  static_cast<Facts&>(copy) = *value;
  copy.name = value->name;
  originals_[&copy] = value;
  return copies_[value] = &copy;
}

Value& RegionCopy::copy_node(const Node& node) {
  Node& copy = clone_bare_node(node, model_.graph());
  copy.attributes = node.attributes;
  for (size_t i = 0; i < node.operands().size(); ++i) copy.set_operand(i, copy_operand(node.operand(i)));
  Value& result = copy.add_result();
  result.name = node.result()->name;
  model_.graph().append(copy);
  return result;
}

Value& RegionCopy::copy_scale_and_bias(const Node& gemm, Value& product) {
  const auto scaled = [this](Value* value, double factor) {
    return factor == 1 ? value
                       : &append(resolve_op("onnx", "Mul"),
                                 {value, &model_.graph().add_constant(Tensor::scalar(DType::kF32, factor))});
  };
  const Call call(gemm);
  Value* value = scaled(&product, call.float_attribute("alpha"));
  const double beta = call.float_attribute("beta");
  if (!call.has_operand(2) || beta == 0) return *value;
  return append(resolve_op("onnx", "Add"), {value, scaled(copy_operand(gemm.operand(2)), beta)});
}

Value& RegionCopy::append(const Op& op, std::initializer_list<Value*> operands) {
  Node& node = model_.graph().make_node(op, operands);
  model_.graph().append(node);
  return *node.result();
}

}  // namespace regraft::fuse
