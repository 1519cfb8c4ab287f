#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "dialects/tflite/control_flow.h"
#include "dialects/tflite/operators.h"
#include "dialects/tflite/ops/semantics.h"
#include "dialects/tflite/options.h"
#include "dialects/tflite/own_operators.h"
#include "dialects/tflite/tflite.h"
#include "support/text.h"
#include "support/text_map.h"

namespace regraft::tfl {
namespace {

constexpr std::string_view kIntermediates[] = {
    "intermediate0", "intermediate1", "intermediate2", "intermediate3", "intermediate4",  "intermediate5",
    "intermediate6", "intermediate7", "intermediate8", "intermediate9", "intermediate10", "intermediate11",
};

bool mentions(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [name](std::string_view part) { return name.find(part) != std::string::npos; });
}

Effect effect_of(const Builtin& builtin) {
  const std::string_view name = builtin.name;
  if (name == "ASSIGN_VARIABLE" || name == "CALL_ONCE" || name == "HASHTABLE_IMPORT") return Effect::kStateful;
  if (mentions(name, {"RANDOM", "MULTINOMIAL"})) return Effect::kRandom;
  const bool has_state = mentions(name, {"LSTM", "RNN", "SVDF", "VAR", "HASHTABLE"});
  return has_state || builtin.min_operands == 0 ? Effect::kUnknown : Effect::kPure;
}

Op describe_op(const Builtin& builtin, const Dialect& owner) {
  const std::string_view name = builtin.name;
  const size_t axes = builtin.operands.find('a');
  Op op{.domain = std::string(kDomain),
        .name = std::string(name),
        .dialect = &owner,
        .effect = effect_of(builtin),
        .min_operands = builtin.min_operands,
        .max_operands = builtin.max_operands,
        .min_results = builtin.min_results,
        .max_results = builtin.max_results,
        .axes_operand = axes != std::string_view::npos ? static_cast<int>(axes) : -1};
  if (name == "ONE_HOT") op.traits = Op::kAxesOfResult;
  // Sparse weights evaluate to all of their elements.
  if (name == "DENSIFY") op.traits = Op::kQuantizes | Op::kReshapes;
  if (const TableSchema* options = builtin.options()) {
    for (const Field& field : options->fields()) {
      if (field.kind == FieldKind::kDeprecated) continue;
      op.attributes.push_back({field.name, attribute_kind(field), false, mentions(field.name, {"squeeze_dims"})});
      op.attributes.back().is_axis |= field.name == "axis";
    }
  }
  if (mentions(name, {"LSTM"})) {
    for (const std::string_view each : kIntermediates) op.attributes.push_back({each, AttributeKind::kType});
  }
  return op;
}

/// A runtime reads a RESHAPE's sizes from its operand if that is a vector, and otherwise from its options.
void lift_new_shape(Node& node) {
  const Value* operand = node.operand(1);
  const auto* written = std::get_if<std::vector<int64_t>>(node.find_attribute("new_shape"));
  const bool is_ignored = operand == nullptr || (written != nullptr && operand->type.rank().value_or(1) != 1);
  if (is_ignored && (written != nullptr || !node.source.empty()) && node.operand(0) != nullptr) {
    std::vector<int64_t> sizes = written != nullptr ? *written : std::vector<int64_t>();
    // Old converters spell a scalar so.
    if (sizes == std::vector<int64_t>{0}) sizes.clear();
    node.set_operand(1, &add_sizes(node.graph(), sizes));
  }
  if (written != nullptr) node.remove_attribute("new_shape");
}

/// Why the node does not agree with its operator, if so.
std::optional<std::string> respell(Node& node) {
  const Op& op = node.op();
  for (Attribute& attribute : node.attributes) {
    if (auto problem = attribute_problem(op, attribute)) return problem;
  }
  if (op.name == "RESHAPE") lift_new_shape(node);
  const int least = op.name == "RESHAPE" ? 2 : op.min_operands;
  for (int i = 0; i < least; ++i) {
    if (node.operand(i) == nullptr) return fmt::format("{} needs operand {}", op.name, i);
  }
  if (node.operand_count() > static_cast<size_t>(op.max_operands)) {
    return fmt::format("{} takes {} operands at most", op.name, op.max_operands);
  }
  if (std::ssize(node.results()) < op.min_results || std::ssize(node.results()) > op.max_results) {
    return fmt::format("{} cannot have {} results", op.name, node.results().size());
  }
  return std::nullopt;
}

DType dtype_of_sums(DType data) {
  if (data == DType::kI8 || data == DType::kU8) return DType::kI32;
  return data == DType::kI16 ? DType::kI64 : data;
}

class TfliteDialect final : public Dialect {
 public:
  TfliteDialect() : by_name_(builtins().size()) {
    const std::vector<Op> own = own_operators(*this);
    ops_.reserve(builtins().size() + own.size());
    for (const Builtin& builtin : builtins()) ops_.push_back(describe_op(builtin, *this));
    ops_.insert(ops_.end(), own.begin(), own.end());
    for (Op& op : ops_) {
      if (op.name != "CUSTOM" && !op.name.starts_with("PLACEHOLDER")) by_name_.insert(op.name, &op);
    }
    add(semantics());
    add(control_flow_semantics());
  }

  std::string_view name() const override { return kDomain; }
  int64_t default_version() const override { return 3; }
  const Op& identity() const override { return *find_op(kIdentity); }

  const Builtin* builtin(const Op& op) const {
    const auto code = static_cast<size_t>(&op - ops_.data());
    return code < builtins().size() ? &builtins()[code] : nullptr;
  }

  const Op* find_op(std::string_view op_name) const override {
    Op* const* found = by_name_.find(op_name);
    return found != nullptr ? *found : nullptr;
  }

  std::vector<std::string_view> op_names() const override {
    std::vector<std::string_view> names;
    for (const Op& op : ops_) {
      if (find_op(op.name) != nullptr) names.emplace_back(op.name);
    }
    return names;
  }

  void present(Node& node) const override { admit(node); }

  std::optional<std::string> admit(Node& node) const override {
    std::optional<std::string> problem = respell(node);
    node.view = problem ? Node::View::kOpaque : Node::View::kCurrent;
    return problem;
  }

  std::optional<AttributeValue> default_attribute(const Node& node, std::string_view attribute) const override {
    const Builtin* described = builtin(node.op());
    const TableSchema* options = described != nullptr ? described->options() : nullptr;
    const Field* field = options != nullptr ? options->find(attribute) : nullptr;
    return field != nullptr ? default_option(node, *field) : std::nullopt;
  }

  DType literal_dtype(const Op& op, size_t index, std::span<Value* const> operands, bool integral) const override {
    const std::string_view roles = builtin(op) != nullptr ? builtin(op)->operands : "T";
    const auto role = [roles](size_t i) { return roles.empty() ? 'T' : roles[std::min(i, roles.size() - 1)]; };
    if (role(index) == 'b') return DType::kBool;
    if (role(index) == 'i' || role(index) == 'a') return DType::kI32;
    // The data that a TRANSPOSE_CONV sums comes after its weights.
    const bool is_backward = role(index) == 's' && role(0) == 'i';
    std::optional<DType> sibling;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == nullptr || role(i) != 'T') continue;
      if (is_backward || sibling.value_or(DType::kUnknown) == DType::kUnknown) sibling = operands[i]->type.dtype;
    }
    if (!sibling) return integral ? DType::kI32 : DType::kF32;
    return role(index) == 's' ? dtype_of_sums(*sibling) : *sibling;
  }

 private:
  void add(const std::vector<Semantics>& all) {
    for (const Semantics& each : all) {
      Op* const* op = by_name_.find(each.name);
      if (op == nullptr) throw std::logic_error(fmt::format("TFLite has no operator {}", each.name));
      each.apply_to(**op);
    }
  }

  /// The builtins in the order of their codes, and then the dialect's own.
  std::vector<Op> ops_;
  TextMap<Op*> by_name_;
};

}  // namespace

const Dialect& dialect() {
  static const TfliteDialect kDialect;
  return kDialect;
}

const Op& op_named(std::string_view name) { return *dialect().find_op(name); }

bool is_op(const Node& node, std::string_view name) {
  return node.op().dialect == &dialect() && node.op().name == name;
}

const Builtin* builtin_of(const Op& op) {
  return op.dialect == &dialect() ? static_cast<const TfliteDialect*>(op.dialect)->builtin(op) : nullptr;
}

std::optional<std::string> attribute_problem(const Op& op, Attribute& attribute) {
  const AttributeSpec* spec = op.find_attribute(attribute.name);
  if (spec == nullptr) return fmt::format("{} has no attribute '{}'", op.name, printable(attribute.name));
  if (spec->kind == AttributeKind::kType || spec->kind == AttributeKind::kOpaque) {
    if (kind_of(attribute.value) == spec->kind) return std::nullopt;
    return fmt::format("the attribute '{}' is of the wrong kind", attribute.name);
  }
  return fit_option(attribute.value, *builtin_of(op)->options()->find(attribute.name));
}

Value& add_sizes(Graph& graph, std::span<const int64_t> sizes) {
  return graph.make_constant(Tensor::of({std::ssize(sizes)}, std::vector<int32_t>(sizes.begin(), sizes.end())));
}

}  // namespace regraft::tfl
