// Respells a new node for the opset of its graph, or says why that opset cannot express it.

#include <fmt/core.h>

#include <algorithm>

#include "dialects/onnx/versions.h"
#include "ir/dialect.h"

namespace regraft::onnx {
namespace {

/// What the operator cannot do, worded to follow "Pad at opset 11".
using Refusal = std::optional<std::string>;

/// Values of an attribute that came after the attribute itself.
struct LateValue {
  std::string_view op;
  std::string_view attribute;
  std::string_view value;
  int32_t since;
};

constexpr LateValue kLateValues[] = {
    {"Pad", "mode", "wrap", 19},
    {"Resize", "coordinate_transformation_mode", "half_pixel_symmetric", 19},
    {"ScatterElements", "reduction", "max", 18},
    {"ScatterElements", "reduction", "min", 18},
    {"ScatterND", "reduction", "max", 18},
    {"ScatterND", "reduction", "min", 18},
};

template <typename T>
const T* written(const Node& node, std::string_view name) {
  return std::get_if<T>(node.find_attribute(name));
}

void set_constant(Node& node, size_t index, Tensor tensor) {
  node.set_operand(index, &node.graph().make_constant(std::move(tensor)));
}

bool is_negative(int64_t number) { return number < 0; }

Refusal conform_attributes(Node& node, const Schema& schema, const Schema& newest) {
  for (Attribute& attribute : node.attributes) {
    const AttributeSchema* spec = newest.find_attribute(attribute.name);
    if (spec == nullptr) spec = schema.find_attribute(attribute.name);
    if (spec == nullptr) return fmt::format("has no attribute '{}'", attribute.name);
    if (kind_of(attribute.value) != spec->kind) attribute.source = {};
    if (!conform(attribute.value, spec->kind)) return fmt::format("takes another kind of '{}'", attribute.name);
  }
  for (const LateValue& late : kLateValues) {
    if (schema.since >= late.since || node.op().name != late.op) continue;
    const auto* value = written<std::string>(node, late.attribute);
    if (value != nullptr && *value == late.value) return fmt::format("has no {} '{}'", late.attribute, late.value);
  }
  const auto* auto_pad = written<std::string>(node, "auto_pad");
  const auto* pads = written<std::vector<int64_t>>(node, "pads");
  if (auto_pad != nullptr && *auto_pad != "NOTSET" && pads != nullptr) {
    if (std::ranges::count(*pads, 0) != std::ssize(*pads)) return "takes 'pads' or 'auto_pad', not both";
    node.remove_attribute("pads");
  }
  return std::nullopt;
}

/// Before 18 the parts are equal unless their sizes are given; since then the last may be smaller.
Refusal respell_split(Node& node, const Schema& schema) {
  const auto parts = std::ssize(node.results());
  const auto* stated = written<int64_t>(node, "num_outputs");
  if (stated != nullptr && (*stated != parts || node.operand(1) != nullptr)) return "has a wrong 'num_outputs'";
  if (node.operand(1) != nullptr || parts == 0) return std::nullopt;
  if (schema.since >= 18) {
    node.set_attribute("num_outputs", parts);
    return std::nullopt;
  }
  node.remove_attribute("num_outputs");
  const std::optional<Shape>& shape = node.operand(0)->type.shape;
  int64_t axis = std::get<int64_t>(*node.attribute("axis"));
  if (shape && axis < 0) axis += std::ssize(*shape);
  const Dim size = shape && axis >= 0 && axis < std::ssize(*shape) ? (*shape)[axis] : Dim();
  if (!exact_div(size, parts).is_unknown()) return std::nullopt;
  if (!size.is_static()) return "needs a size that is known to divide evenly";
  std::vector<int64_t> sizes(parts, ceil_div(size, parts).value());
  sizes.back() = size.value() - sizes[0] * (parts - 1);
  if (sizes.back() < 0) return "has more parts than elements";
  set_constant(node, 1, Tensor::of({parts}, sizes));
  return std::nullopt;
}

/// Spells out what the newest version does by default and this one does not.
Refusal spell_out(Node& node, const Schema& schema) {
  const std::string& name = node.op().name;
  if (name == "Split") return respell_split(node, schema);
  if ((name == "Softmax" || name == "LogSoftmax" || name == "Hardmax") && schema.since < 13) {
    if (node.find_attribute("axis") == nullptr) node.set_attribute("axis", -1);
  } else if (name == "DFT" && schema.since < 20 && node.operand(2) == nullptr) {
    const std::optional<int64_t> rank = node.operand(0)->type.rank();
    set_constant(node, 2, Tensor::scalar(DType::kI64, static_cast<double>(rank.value_or(0) - 2)));
  } else if (name == "Resize" && schema.since == 11) {
    for (const size_t index : {1, 2}) {
      if (node.operand(index) == nullptr) set_constant(node, index, Tensor::allocate(DType::kF32, {0}));
    }
  }
  return std::nullopt;
}

/// A value of unknown rank is a matrix if the model already multiplies it with `gemm`.
bool is_matrix(const Value& value, const Op& gemm) {
  if (value.type.shape) return value.type.rank() == 2;
  return std::ranges::any_of(value.uses(), [&gemm](const Use& use) {
    return &use.node->op() == &gemm && use.operand < 2 && !use.node->is_new;
  });
}

/// What later versions accept and this one does not, where the table does not show it.
Refusal check_operand_shapes(const Node& node, const Schema& schema) {
  const std::string& name = node.op().name;
  const auto type = [&node](size_t index) -> const Type& { return node.operand(index)->type; };
  if (name == "Gemm" && schema.since < 29 &&
      !(is_matrix(*node.operand(0), node.op()) && is_matrix(*node.operand(1), node.op()))) {
    return "takes matrices alone";
  }
  if ((name == "Max" || name == "Min" || name == "Sum" || name == "Mean") && schema.since < 8) {
    for (size_t i = 1; i < node.operand_count(); ++i) {
      if (equal(type(0), type(i)) != Answer::kYes) return "does not broadcast";
    }
  }
  if ((name == "QuantizeLinear" || name == "DequantizeLinear") && schema.since < 13) {
    if (!type(1).shape || !element_count(*type(1).shape).is(1)) return "takes a single scale";
  }
  if (name == "Mod" && schema.since < 28 && is_float(type(0).dtype) && !identical(*node.attribute("fmod"), 1)) {
    return "takes floats only with fmod = 1";
  }
  if (name == "Clip" && schema.since < 11 && type(0).dtype == DType::kF64) {
    if (node.operand(1) == nullptr || node.operand(2) == nullptr) return "cannot leave f64 unbounded";
  }
  if (name == "Gather" && schema.since < 11) {
    const std::optional<std::vector<int64_t>> indices = node.operand(1)->integers();
    if (indices && std::ranges::any_of(*indices, is_negative)) return "takes no negative index";
  }
  return std::nullopt;
}

Refusal make_axes_positive(Node& node) {
  constexpr const char* kNoRank = "takes no negative axis, and the rank is unknown";
  const Op& op = node.op();
  std::optional<int64_t> rank = node.operand(0)->type.rank();
  // OneHot has always taken -1.
  const auto* axis = op.name == "OneHot" ? nullptr : written<int64_t>(node, "axis");
  if (axis != nullptr && *axis < 0) {
    if (!rank) return kNoRank;
    node.set_attribute("axis", *axis + *rank);
  }
  const Value* operand = op.axes_operand >= 0 ? node.operand(op.axes_operand) : nullptr;
  if (operand == nullptr) return std::nullopt;
  std::optional<std::vector<int64_t>> axes = operand->integers();
  if (!axes) return "needs constant axes";
  if (std::ranges::none_of(*axes, is_negative)) return std::nullopt;
  if (!rank) return kNoRank;
  if (op.has(Op::kAxesOfResult)) *rank += std::ssize(*axes);
  Tensor positive = Tensor::allocate(operand->type.dtype, {std::ssize(*axes)});
  for (int64_t i = 0; i < positive.size(); ++i) positive.set_integer(i, (*axes)[i] + ((*axes)[i] < 0 ? *rank : 0));
  set_constant(node, op.axes_operand, std::move(positive));
  return std::nullopt;
}

Refusal drop_late_attributes(Node& node, const Schema& schema) {
  for (size_t i = node.attributes.size(); i-- > 0;) {
    const Attribute& attribute = node.attributes[i];
    if (schema.find_attribute(attribute.name) != nullptr) continue;
    const std::optional<AttributeValue> usual = node.op().dialect->default_attribute(node, attribute.name);
    if (!usual || !identical(*usual, attribute.value)) return fmt::format("has no attribute '{}'", attribute.name);
    node.attributes.erase(node.attributes.begin() + static_cast<ptrdiff_t>(i));
  }
  return std::nullopt;
}

Refusal check_required_attributes(const Node& node, const Schema& schema, std::span<const Lift> lifts) {
  for (const AttributeSchema& spec : schema.attributes()) {
    if (spec.presence != Presence::kRequired || node.find_attribute(spec.name) != nullptr) continue;
    const auto lift = std::ranges::find(lifts, std::string_view(spec.name), &Lift::attribute);
    if (lift == lifts.end() || node.operand(lift->operand) == nullptr) return fmt::format("needs '{}'", spec.name);
  }
  return std::nullopt;
}

Refusal check_lifted_operands(const Node& node, std::span<const Lift> lifts) {
  for (const Lift& lift : lifts) {
    const Value* operand = node.operand(lift.operand);
    if (operand == nullptr) continue;
    if (!lift.to_attribute(operand->constant) || (operand->constant.size() == 0 && lift.op != "Reduce")) {
      return fmt::format("needs a constant that its attribute '{}' can hold", lift.attribute);
    }
  }
  return std::nullopt;
}

bool takes(const Slot& slot, const Type& type) {
  switch (type.kind) {
    case Type::Kind::kUnknown: return true;
    case Type::Kind::kTensor: return type.dtype == DType::kUnknown ? slot.dtypes != 0 : slot.allows(type.dtype);
    case Type::Kind::kSequence: return slot.has(Slot::kTakesSequence);
    case Type::Kind::kOptional: return slot.has(Slot::kTakesOptional);
    default: return false;
  }
}

/// The dtype that an attribute gives the first result, if one does.
DType stated_result_dtype(const Node& node) {
  for (const std::string_view name : {"to", "dtype", "output_dtype"}) {
    if (const auto* number = written<int64_t>(node, name)) return dtype_from_number(*number);
  }
  const auto* value = written<Tensor>(node, "value");
  return value != nullptr ? value->dtype() : DType::kUnknown;
}

Refusal check_types(const Node& node, const Schema& schema, const Schema& newest, std::span<const Lift> lifts) {
  const size_t count = node.operand_count();
  if (count > (lifts.empty() ? static_cast<size_t>(schema.max_operands) : lifts.back().operand + 1)) {
    return fmt::format("has no operand {}", count - 1);
  }
  DType bound[16] = {};
  for (size_t i = 0; i < std::max<size_t>(count, schema.min_operands); ++i) {
    const bool is_lifted = schema.operand(i) == nullptr;
    const Slot& slot = *(is_lifted ? newest : schema).operand(i);
    if (node.operand(i) == nullptr) {
      if (slot.has(Slot::kOptional)) continue;
      return fmt::format("needs operand {}", i);
    }
    const Type& type = node.operand(i)->type;
    if (!takes(slot, type)) return fmt::format("does not take {} as operand {}", to_string(type), i);
    if (slot.variable < 0 || !type.is_tensor() || type.dtype == DType::kUnknown) continue;
    DType& sibling = bound[static_cast<uint8_t>(slot.variable)];
    if (sibling != DType::kUnknown && sibling != type.dtype) {
      return fmt::format("does not mix {} and {}", to_string(sibling), to_string(type.dtype));
    }
    sibling = type.dtype;
  }
  const DType result = stated_result_dtype(node);
  if (result != DType::kUnknown && schema.result(0)->dtypes != 0 && !schema.result(0)->allows(result)) {
    return fmt::format("does not give {}", to_string(result));
  }
  return std::nullopt;
}

Refusal respell(Node& node, const Schema& schema, int64_t opset) {
  const Versions& versions = versions_of(node.op());
  const Schema& newest = versions.history->newest();
  const std::span<const Lift> lifts = versions.lifts_at(schema);
  if (schema.deprecated) return "is deprecated";
  if (newest.min_operands > 0 && node.operand(0) == nullptr) return "needs operand 0";
  if (std::ssize(node.results()) < schema.min_results || std::ssize(node.results()) > schema.max_results) {
    return fmt::format("does not have {} results", node.results().size());
  }
  drop_idle_operands(node, schema);
  Refusal refusal = conform_attributes(node, schema, newest);
  if (!refusal) refusal = spell_out(node, schema);
  if (!refusal) refusal = drop_late_attributes(node, schema);
  if (!refusal) refusal = check_required_attributes(node, schema, lifts);
  if (!refusal) refusal = check_types(node, schema, newest, lifts);
  if (!refusal) refusal = check_operand_shapes(node, schema);
  if (!refusal && opset < 11 && node.operand(0) != nullptr) refusal = make_axes_positive(node);
  if (!refusal) refusal = check_lifted_operands(node, lifts);
  return refusal;
}

}  // namespace

std::optional<std::string> respell_for_version(Node& node) {
  const std::string& name = node.op().name;
  const std::optional<int64_t> opset = node.graph().opset(kDomain);
  if (!opset) return fmt::format("{} needs an opset of the standard domain, and the graph imports none", name);
  if (*opset < kOldestOpset || *opset > newest_opset()) {
    return fmt::format("opset {} is not among the supported, {} to {}", *opset, kOldestOpset, newest_opset());
  }
  const Schema* schema = schema_of(node);
  if (schema == nullptr) return fmt::format("opset {} has no {}", *opset, name);
  node.version = versions_of(node.op()).history->newest().since;
  const Refusal refusal = respell(node, *schema, *opset);
  return refusal ? Refusal(fmt::format("{} at opset {} {}", name, *opset, *refusal)) : std::nullopt;
}

}  // namespace regraft::onnx
