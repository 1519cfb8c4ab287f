#include "fuse/epilogue.h"

#include <algorithm>

#include "ir/inference.h"

namespace regraft::fuse {
namespace {

using Kind = Argument::Kind;

bool is_plain(const Value& value) { return value.type.dtype == DType::kF32 || value.type.dtype == DType::kBool; }

/// The one number that a constant or a fill holds, if a float is exact for it.
std::optional<float> number_of(const Value& value) {
  const Node* producer = value.producer();
  const bool is_fill = producer != nullptr && is_expansion(*producer) && producer->operand_count() == 1;
  const Tensor tensor = is_fill ? Call(*producer).tensor_attribute("value") : value.constant;
  if (!tensor || (tensor.size() != 1 && (!tensor.is_splat() || tensor.size() == 0))) return std::nullopt;
  if (!is_plain(value) && !is_integer(tensor.dtype())) return std::nullopt;
  const double number = tensor.number(0);
  return is_plain(value) || static_cast<float>(number) == number ? std::optional<float>(number) : std::nullopt;
}

bool has_form(const Node& node, const kernels::TileOperator& row) {
  if (row.attribute.empty()) return true;
  const std::optional<AttributeValue> value = node.attribute(row.attribute);
  if (!value) return false;
  if (const auto* number = std::get_if<int64_t>(&*value)) return std::to_string(*number) == row.value;
  return identical(*value, std::string(row.value));
}

bool takes_dtypes(const Node& node, const kernels::TileOperator& row) {
  if (row.onnx_name() == "Cast") return true;
  if (row.name == "Pow" && number_of(*node.operand(1))) return is_plain(*node.operand(0));
  return std::ranges::all_of(node.operands(), [](const Value* operand) { return is_plain(*operand); });
}

class ProgramBuilder {
 public:
  explicit ProgramBuilder(const Value& product) { arguments_[&product] = {}; }

  Argument argument_of(const Value& value) {
    if (const auto found = arguments_.find(&value); found != arguments_.end()) return found->second;
    return arguments_[&value] = translate(value);
  }

  Epilogue epilogue;

 private:
  Argument translate(const Value& value) {
    if (const std::optional<float> number = number_of(value)) return {.kind = Kind::kNumber, .number = *number};
    const Node* node = value.producer();
    if (node == nullptr) {
      epilogue.operands.push_back(&value);
      const Argument operand{Kind::kOperand, epilogue.operands.size() - 1};
      return value.type.dtype == DType::kBool ? add({kernels::find_tile_operator("ToBool"), {operand}}) : operand;
    }
    if (is_expansion(*node)) return argument_of(*node->operand(0));
    Step step{tile_operator_of(*node), {}};
    for (const Value* operand : node->operands()) step.arguments.push_back(argument_of(*operand));
    for (const std::string_view parameter : step.op->parameters) {
      if (!parameter.empty())
        step.arguments.push_back(
            {.kind = Kind::kNumber, .number = static_cast<float>(Call(*node).float_attribute(parameter))});
    }
    return add(std::move(step));
  }

  Argument add(Step step) {
    epilogue.program.steps.push_back(std::move(step));
    return {Kind::kStep, epilogue.program.steps.size() - 1};
  }

  std::unordered_map<const Value*, Argument> arguments_;
};

}  // namespace

const kernels::TileOperator* tile_operator_of(const Node& node) {
  if (node.view != Node::View::kCurrent || node.op().domain != "onnx" ||
      std::ranges::count(node.operands(), nullptr) > 0)
    return nullptr;
  for (const kernels::TileOperator& row : kernels::tile_operators()) {
    if (row.onnx_name() == node.op().name && row.operand_count == node.operands().size() && has_form(node, row) &&
        takes_dtypes(node, row))
      return &row;
  }
  return nullptr;
}

std::unordered_set<const Value*> computable_values(const RegionCopy& copy) {
  std::unordered_set<const Value*> available;
  std::unordered_set<const Value*> derived = {&copy.product()};
  const auto is_available = [&available](const Value* value) {
    return available.contains(value) || number_of(*value) || (value->producer() == nullptr && is_plain(*value));
  };
  const auto is_derived = [&derived](const Value* value) { return derived.contains(value); };
  size_t steps = 0;
  for (const Node& node : copy.model().graph()) {
    const bool repeats = is_expansion(node) && node.operand_count() > 1;
    // Each operand may take a step of its own.
    if ((!repeats && tile_operator_of(node) == nullptr) || (steps += 1 + kernels::kMostTileOperands) > kMostSteps)
      continue;
    const std::span<Value* const> data = repeats ? node.operands().first(1) : node.operands();
    if (!std::ranges::all_of(data, is_available)) continue;
    available.insert(node.result());
    const std::optional<Shape>& shape = node.result()->type.shape;
    if (std::ranges::any_of(data, is_derived) && shape && equal(*shape, *copy.product().type.shape) == Answer::kYes)
      derived.insert(node.result());
  }
  return derived;
}

Epilogue epilogue_of(const RegionCopy& copy, std::span<Value* const> outputs) {
  ProgramBuilder builder(copy.product());
  for (const Value* output : outputs)
    builder.epilogue.program.results.push_back(builder.argument_of(copy.value_of(*output->producer())));
  return std::move(builder.epilogue);
}

}  // namespace regraft::fuse
