#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <stdexcept>

#include "dialects/common/conform.h"
#include "dialects/tf/dtypes.h"
#include "dialects/tf/ops/semantics.h"
#include "dialects/tf/record_reader.h"
#include "dialects/tf/signature.h"
#include "dialects/tf/tf.h"
#include "ir/evaluation.h"

namespace regraft::tf {
namespace {

struct DescribedOp : Op {
  const Schema* schema = nullptr;
};

/// A Const that waits for a node may lie in a loop or in a branch that is not taken, so it stands for no constant.
void infer_const(Inference& inference) {
  const Tensor value = inference.tensor_attribute("value");
  if (!inference.node().control_inputs().empty()) return inference.set_type(0, value.type());
  inference.set_constant(0, value);
}

void count_arguments(std::span<const Argument> arguments, int& least, int& most) {
  least = static_cast<int>(std::ssize(arguments) - std::ranges::count_if(arguments, &Argument::is_run));
  if (least == std::ssize(arguments)) most = least;
}

void describe_op(const Schema& schema, const Semantics* semantics, DescribedOp& op) {
  op.domain = kDomain;
  op.name = schema.name;
  op.schema = &schema;
  op.effect = effect_of(schema.name, schema.is_stateful);
  count_arguments(schema.operands(), op.min_operands, op.max_operands);
  count_arguments(schema.results(), op.min_results, op.max_results);
  const bool stacks = op.name == "Pack" || op.name == "Unpack";
  for (const AttributeSchema& attribute : schema.attributes()) {
    const bool is_axis = (stacks && attribute.name == "axis") || attribute.name == "squeeze_dims";
    op.attributes.push_back({attribute.name, kind_of(attribute.form), false, is_axis});
  }
  if (semantics != nullptr) semantics->apply_to(op);
  if (op.name.ends_with("NextIteration")) op.traits |= Op::kBackEdge;
  if (op.name == "Const") {
    op.traits |= Op::kLiteral;
    op.infer = infer_const;
    op.evaluate = [](Evaluation& evaluation) { evaluation.set(0, evaluation.tensor_attribute("value")); };
  }
}

/// Why the node does not fit its operator, worded to follow the operator's name.
std::optional<std::string> misfit(Node& node, const Schema& schema) {
  const std::span<Value* const> operands = node.operands().first(node.operand_count());
  if (std::ranges::count(operands, nullptr) > 0 || !operand_arguments(schema, operands.size(), &node)) {
    return "does not take these operands";
  }
  if (std::ssize(node.results()) > node.op().max_results) {
    return fmt::format("does not have {} results", node.results().size());
  }
  for (Attribute& attribute : node.attributes) {
    const AttributeSchema* spec = schema.find_attribute(attribute.name);
    if (spec == nullptr) return fmt::format("has no attribute '{}'", attribute.name);
    if (attribute.source.empty()) conform(attribute.value, kind_of(spec->form));
    if (regraft::kind_of(attribute.value) != kind_of(spec->form)) {
      return fmt::format("takes another kind of '{}'", attribute.name);
    }
  }
  return std::nullopt;
}

std::optional<std::string> complete_attributes(Node& node, const Schema& schema) {
  for (const AttributeSchema& spec : schema.attributes()) {
    if (std::optional<AttributeValue> implied = implied_attribute(node, spec)) {
      node.set_attribute(spec.name, *std::move(implied));
    }
    const AttributeValue* value = node.find_attribute(spec.name);
    if (value == nullptr && spec.default_record.empty()) return fmt::format("needs '{}'", spec.name);
    const Type* type = spec.form == Form::kDType ? std::get_if<Type>(value) : nullptr;
    if (type != nullptr && type->is_tensor() && !spec.allows(type->dtype)) {
      return fmt::format("does not take {} as '{}'", to_string(*type), spec.name);
    }
  }
  return std::nullopt;
}

std::optional<std::string> check_operand_dtypes(const Node& node, const Schema& schema) {
  const std::vector<const Argument*> arguments = *operand_arguments(schema, node.operand_count(), &node);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const int8_t place = arguments[i]->dtype;
    const auto* stated = place >= 0 ? std::get_if<Type>(node.find_attribute(schema.attributes()[place].name)) : nullptr;
    const DType wanted = (stated != nullptr ? *stated : type_of_code(arguments[i]->dtype_code).value_or(Type())).dtype;
    const DType given = node.operand(i)->type.dtype;
    if (wanted != DType::kUnknown && given != DType::kUnknown && wanted != given) {
      return fmt::format("takes {} as operand {}, not {}", to_string(wanted), i, to_string(given));
    }
  }
  return std::nullopt;
}

/// Describes an operator when it is first asked for, since a model has few of the many.
class TfDialect final : public Dialect {
 public:
  std::string_view name() const override { return kDomain; }
  int64_t default_version() const override { return 1; }
  const Op& identity() const override { return *find_op("Identity"); }

  const Op* find_op(std::string_view op_name) const override {
    const Schema* schema = find_schema(op_name);
    if (schema == nullptr) return nullptr;
    const std::lock_guard lock(mutex_);
    if (ops_.empty()) load();
    std::unique_ptr<DescribedOp>& op = ops_[schema - operator_table().data()];
    if (op) return op.get();
    op = std::make_unique<DescribedOp>();
    op->dialect = this;
    const auto found = std::ranges::find(semantics_, op_name, &Semantics::name);
    describe_op(*schema, found != semantics_.end() ? &*found : nullptr, *op);
    return op.get();
  }

  std::vector<std::string_view> op_names() const override {
    std::vector<std::string_view> names(operator_table().size());
    std::ranges::transform(operator_table(), names.begin(), &Schema::name);
    return names;
  }

  void present(Node& node) const override {
    node.version = 1;
    node.view = misfit(node, *schema_of(node.op())) ? Node::View::kOpaque : Node::View::kCurrent;
  }

  std::optional<AttributeValue> default_attribute(const Node& node, std::string_view attribute) const override {
    const AttributeSchema* spec = schema_of(node.op())->find_attribute(attribute);
    if (spec == nullptr) return std::nullopt;
    if (std::optional<AttributeValue> implied = implied_attribute(node, *spec)) return implied;
    if (spec->default_record.empty()) return std::nullopt;
    return read_attribute_value(spec->default_record, spec, nullptr);
  }

  std::optional<std::string> admit(Node& node) const override {
    const Schema& schema = *schema_of(node.op());
    std::optional<std::string> refusal = misfit(node, schema);
    if (!refusal) refusal = complete_attributes(node, schema);
    if (!refusal) refusal = check_operand_dtypes(node, schema);
    if (refusal) return fmt::format("{} {}", schema.name, *refusal);
    present(node);
    return std::nullopt;
  }

  DType literal_dtype(const Op& op, size_t index, std::span<Value* const> operands, bool integral) const override {
    const Schema& schema = *schema_of(op);
    const DType natural = integral ? DType::kI32 : DType::kF32;
    const auto arguments = operand_arguments(schema, operands.size(), nullptr);
    if (!arguments || index >= operands.size()) return natural;
    const Argument& argument = *(*arguments)[index];
    if (argument.dtype < 0) return type_of_code(argument.dtype_code).value_or(Type::tensor(natural)).dtype;
    bool has_sibling = false;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == nullptr || (*arguments)[i]->dtype != argument.dtype) continue;
      if (operands[i]->type.dtype != DType::kUnknown) return operands[i]->type.dtype;
      has_sibling = true;
    }
    if (has_sibling) return DType::kUnknown;
    return schema.attributes()[argument.dtype].allows(natural) ? natural : DType::kF32;
  }

 private:
  void load() const {
    semantics_ = semantics();
    for (const Semantics& each : semantics_) {
      if (find_schema(each.name) == nullptr) throw std::logic_error(fmt::format("tf has no operator {}", each.name));
    }
    ops_.resize(operator_table().size());
  }

  mutable std::mutex mutex_;
  mutable std::vector<Semantics> semantics_;
  mutable std::vector<std::unique_ptr<DescribedOp>> ops_;
};

}  // namespace

const Dialect& dialect() {
  static const TfDialect kDialect;
  return kDialect;
}

const Schema* schema_of(const Op& op) {
  return op.dialect == &dialect() ? static_cast<const DescribedOp&>(op).schema : nullptr;
}

}  // namespace regraft::tf
