#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "dialects/onnx/file_state.h"
#include "dialects/onnx/onnx.h"
#include "dialects/onnx/ops/disputes.h"
#include "dialects/onnx/ops/semantics.h"
#include "dialects/onnx/versions.h"
#include "support/text_map.h"

namespace regraft::onnx {
namespace {

/// What a graph gets when it does not say: the newest that runtimes in wide use load.
constexpr int64_t kDefaultOpset = 21;

bool is_random(std::string_view name) {
  return name.starts_with("Random") || name == "Bernoulli" || name == "Multinomial" || name == "Dropout";
}

int axes_operand_of(std::string_view name) {
  if (name.starts_with("Reduce") || name == "Squeeze" || name == "Unsqueeze" || name == "CumSum" || name == "CumProd") {
    return 1;
  }
  if (name == "DFT") return 2;
  return name == "Slice" || name == "Pad" ? 3 : -1;
}

bool is_axis(std::string_view op, std::string_view attribute) {
  // These count places between axes, or the axes of something that is not the first operand.
  if (op == "Flatten" || op == "OneHot" || op == "ConcatFromSequence" || op == "Pack") return false;
  return attribute == "axis" || attribute == "axes";
}

Op describe_op(const OperatorHistory& history, const Dialect& owner) {
  const Schema& newest = history.newest();
  const std::string_view name = history.name;
  Op op{.domain = std::string(kDomain),
        .name = std::string(name),
        .dialect = &owner,
        .effect = is_random(name) ? Effect::kRandom : Effect::kPure,
        .min_operands = newest.min_operands,
        .max_operands = newest.max_operands,
        .min_results = newest.min_results,
        .max_results = newest.max_results,
        .axes_operand = axes_operand_of(name)};
  if (name == "Unsqueeze") op.traits = Op::kAxesOfResult;
  if (name == "Constant") op.traits = Op::kLiteral;
  op.attributes.reserve(newest.attributes().size());
  for (const AttributeSchema& spec : newest.attributes()) {
    op.attributes.push_back({spec.name, spec.kind, spec.presence == Presence::kRequired, is_axis(name, spec.name)});
  }
  return op;
}

/// Whether each attribute is written once, and is of a name and kind that the version knows.
bool attributes_fit(Node& node, const Schema& schema) {
  uint64_t seen = 0;
  for (Attribute& attribute : node.attributes) {
    const AttributeSchema* spec = schema.find_attribute(attribute.name);
    if (spec == nullptr) return false;
    if (attribute.source.empty()) conform(attribute.value, spec->kind);
    const uint64_t bit = uint64_t{1} << (spec - schema.attributes().data());
    if (kind_of(attribute.value) != spec->kind || (seen & bit) != 0) return false;
    seen |= bit;
  }
  return true;
}

bool counts_fit(const Node& node, const Schema& schema, std::span<const Lift> lifts) {
  const size_t count = node.operand_count();
  if (count > (lifts.empty() ? static_cast<size_t>(schema.max_operands) : lifts.back().operand + 1)) return false;
  for (size_t i = 0; i < std::max<size_t>(count, schema.min_operands); ++i) {
    const Slot* slot = node.operand(i) == nullptr ? schema.operand(i) : nullptr;
    if (slot != nullptr && !slot->has(Slot::kOptional)) return false;
  }
  return std::ssize(node.results()) >= schema.min_results && std::ssize(node.results()) <= schema.max_results;
}

const std::optional<Shape>& weight_shape(const Node& node) {
  static const std::optional<Shape> kNone;
  const Value* weights = node.operand(node.op().name == "QLinearConv" ? 3 : 1);
  return weights != nullptr && node.op().name.find("Conv") != std::string::npos ? weights->type.shape : kNone;
}

/// The number of axes that a convolution or a pooling slides along.
std::optional<size_t> spatial_rank(const Node& node) {
  if (const auto* kernel = std::get_if<std::vector<int64_t>>(node.find_attribute("kernel_shape")))
    return kernel->size();
  if (node.op().name == "Col2Im") {
    const std::optional<Extents> image = node.operand(1) != nullptr ? node.operand(1)->type.extents() : std::nullopt;
    const bool is_short_list = image && image->size() == 1 && (*image)[0] <= Facts::kMostElements;
    return is_short_list ? std::optional<size_t>((*image)[0]) : std::nullopt;
  }
  for (const std::optional<Shape>* shape : {&std::as_const(node.operand(0)->type.shape), &weight_shape(node)}) {
    if (*shape && (*shape)->size() >= 2) return (*shape)->size() - 2;
  }
  return std::nullopt;
}

/// The defaults that the specification gives in prose.
std::optional<AttributeValue> computed_default(const Node& node, std::string_view name) {
  if (node.operand(0) == nullptr) return std::nullopt;
  if (const bool is_step = name == "strides" || name == "dilations";
      is_step || name == "pads" || name == "output_padding") {
    const std::optional<size_t> count = spatial_rank(node);
    if (!count) return std::nullopt;
    return std::vector<int64_t>(name == "pads" ? 2 * *count : *count, is_step ? 1 : 0);
  }
  if (name == "kernel_shape") {
    const std::optional<Shape>& weights = weight_shape(node);
    if (!weights || weights->size() < 2) return std::nullopt;
    return static_extents(std::span(*weights).subspan(2));
  }
  if (name == "num_outputs" && node.operand(1) == nullptr) return std::ssize(node.results());
  if (name == "value" && node.op().name == "ConstantOfShape") return Tensor::of({1}, std::vector{0.0F});
  const std::optional<int64_t> rank = node.operand(0)->type.rank();
  if (!rank) return std::nullopt;
  if (name == "end") return *rank;
  if (name != "perm" && name != "axes") return std::nullopt;
  std::vector<int64_t> axes(*rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (name == "perm") std::ranges::reverse(axes);
  return axes;
}

class OnnxDialect final : public Dialect {
 public:
  OnnxDialect() : by_name_(operator_table().size()) {
    ops_.reserve(operator_table().size());
    versions_.reserve(operator_table().size());
    for (const OperatorHistory& history : operator_table()) {
      by_name_.insert(history.name, &ops_.emplace_back(describe_op(history, *this)));
      versions_.emplace_back(history);
    }
    add(structure_semantics());
    add(math_semantics());
  }

  std::string_view name() const override { return kDomain; }
  int64_t default_version() const override { return kDefaultOpset; }
  const Op& identity() const override { return *find_op("Identity"); }
  const Versions& versions(const Op& op) const { return versions_[&op - ops_.data()]; }

  const Op* find_op(std::string_view op_name) const override {
    Op* const* found = by_name_.find(op_name);
    return found != nullptr ? *found : nullptr;
  }

  std::vector<std::string_view> op_names() const override {
    std::vector<std::string_view> names;
    names.reserve(ops_.size());
    for (const Op& op : ops_) names.emplace_back(op.name);
    return names;
  }

  void present(Node& node) const override {
    node.view = Node::View::kOpaque;
    const Schema* schema = schema_of(node);
    if (schema == nullptr) return;
    node.version = schema->since;
    // The first Scan has a batch axis and other operands.
    if (schema->since == 8 && node.op().name == "Scan") return;
    const Versions& known = versions(node.op());
    const std::span<const Lift> lifts = known.lifts_at(*schema);
    if (!lifts.empty() && node.source.empty()) drop_idle_operands(node, *schema);
    if (!attributes_fit(node, *schema) || !counts_fit(node, *schema, lifts)) return;
    if (!lifts.empty() && !lift_attributes(node, lifts)) return;
    const bool is_old = known.has_old_meaning != nullptr && known.has_old_meaning(node);
    node.view = is_old ? Node::View::kOldMeaning : Node::View::kCurrent;
  }

  std::optional<AttributeValue> default_attribute(const Node& node, std::string_view attribute) const override {
    const OperatorHistory& history = *versions(node.op()).history;
    const Schema* schema = node.version != 0 ? history.at(node.version) : node.is_new ? nullptr : schema_of(node);
    const AttributeSchema* spec = schema != nullptr ? schema->find_attribute(attribute) : nullptr;
    if (spec == nullptr) spec = history.newest().find_attribute(attribute);
    if (spec == nullptr || spec->presence == Presence::kRequired) return std::nullopt;
    return spec->presence == Presence::kDefaulted ? spec->default_value() : computed_default(node, attribute);
  }

  std::optional<std::string> admit(Node& node) const override {
    if (std::optional<std::string> refusal = respell_for_version(node)) return refusal;
    present(node);
    if (node.view == Node::View::kCurrent) return std::nullopt;
    return fmt::format("{} means something else at opset {}", node.op().name, *node.graph().opset(kDomain));
  }

  bool is_immediate(const Node& node, size_t operand) const override { return operand >= stored_operand_count(node); }

  bool is_disputed(const Node& node) const override { return runtime_disagrees(node); }

  DType literal_dtype(const Op& op, size_t index, std::span<Value* const> operands, bool integral) const override {
    const Schema& schema = versions(op).history->newest();
    const Slot* slot = schema.operand(index);
    if (slot == nullptr) return DType::kUnknown;
    if (std::has_single_bit(slot->dtypes)) return static_cast<DType>(std::countr_zero(slot->dtypes));
    bool has_sibling = false;
    for (size_t i = 0; i < operands.size() && slot->variable >= 0; ++i) {
      if (operands[i] == nullptr || schema.operand(i) == nullptr || schema.operand(i)->variable != slot->variable) {
        continue;
      }
      if (operands[i]->type.dtype != DType::kUnknown) return operands[i]->type.dtype;
      has_sibling = true;
    }
    if (has_sibling) return DType::kUnknown;
    if (!operands.empty() && operands[0] != nullptr) {
      const DType first = operands[0]->type.dtype;
      if (first == DType::kUnknown && slot->allows(DType::kF32)) return DType::kUnknown;
      if (is_float(first) && slot->allows(first)) return first;
    }
    return integral && slot->allows(DType::kI64) ? DType::kI64 : DType::kF32;
  }

 private:
  void add(const std::vector<Semantics>& all) {
    for (const Semantics& semantics : all) {
      Op* const* op = by_name_.find(semantics.name);
      if (op == nullptr) throw std::logic_error(fmt::format("ONNX has no operator {}", semantics.name));
      if ((*op)->infer != nullptr) throw std::logic_error(fmt::format("{} is described twice", semantics.name));
      semantics.apply_to(**op);
    }
  }

  std::vector<Op> ops_;
  std::vector<Versions> versions_;
  TextMap<Op*> by_name_;
};

}  // namespace

const Dialect& dialect() {
  static const OnnxDialect kDialect;
  return kDialect;
}

const Versions& versions_of(const Op& op) { return static_cast<const OnnxDialect*>(op.dialect)->versions(op); }

}  // namespace regraft::onnx
