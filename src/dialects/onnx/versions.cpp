#include "dialects/onnx/versions.h"

#include <algorithm>
#include <cmath>

#include "dialects/onnx/onnx.h"

namespace regraft::onnx {
namespace {

using Form = Lift::Form;

/// Those of one operator are adjacent, in the order of their operands, and all moved in one version.
constexpr Lift kLifts[] = {
    {"Clip", "min", 1, Form::kElement},       {"Clip", "max", 2, Form::kElement},
    {"DFT", "axis", 2, Form::kIntAsScalar},   {"Dropout", "ratio", 1, Form::kFloat},
    {"Pad", "pads", 1, Form::kInts},          {"Pad", "value", 2, Form::kElement},
    {"Reduce", "axes", 1, Form::kInts},       {"Slice", "starts", 1, Form::kInts},
    {"Slice", "ends", 2, Form::kInts},        {"Slice", "axes", 3, Form::kInts},
    {"Split", "split", 1, Form::kInts},       {"Squeeze", "axes", 1, Form::kInts},
    {"TopK", "k", 1, Form::kIntAsList},       {"Unsqueeze", "axes", 1, Form::kInts},
    {"Upsample", "scales", 1, Form::kFloats},
};

bool attribute_is(const Node& node, std::string_view name, const AttributeValue& value) {
  const std::optional<AttributeValue> actual = node.attribute(name);
  return actual && identical(*actual, value);
}

/// Before 13 it flattens all from the axis on, which is the same only for the last axis.
bool softmax_is_old(const Node& node) {
  if (node.version >= 13 || attribute_is(node, "axis", -1)) return false;
  const std::optional<int64_t> rank = node.operand(0)->type.rank();
  return !rank || !attribute_is(node, "axis", *rank - 1);
}

/// Before 14 the results beyond the first select training.
bool batch_normalization_is_old(const Node& node) {
  if (node.version >= 14) return false;
  return node.results().size() > 1 || (node.version < 9 && !attribute_is(node, "spatial", 1));
}

/// Before 24 an infinity saturates to NaN in the float8 types that have no negative zero.
bool saturation_is_old(const Node& node, DType to) {
  return node.version < 24 && (to == DType::kF8E4M3FNUZ || to == DType::kF8E5M2FNUZ);
}

bool cast_is_old(const Node& node) {
  const auto* to = std::get_if<int64_t>(node.find_attribute("to"));
  return to != nullptr && saturation_is_old(node, dtype_from_number(*to));
}

/// Before 11 computed padding puts its odd element at the other end.
bool conv_transpose_is_old(const Node& node) {
  return node.version < 11 && (node.find_attribute("output_shape") != nullptr ||
                               !(attribute_is(node, "auto_pad", "NOTSET") || attribute_is(node, "auto_pad", "VALID")));
}

/// Before 10 the mask has the dtype of the data.
bool dropout_is_old(const Node& node) {
  return node.version < 10 && node.result(1) != nullptr && !node.result(1)->uses().empty();
}

bool resize_is_old(const Node& node) {
  return node.version < 11 || attribute_is(node, "coordinate_transformation_mode", "tf_half_pixel_for_nn");
}

constexpr std::pair<std::string_view, MeaningTest> kMeaningTests[] = {
    {"BatchNormalization", batch_normalization_is_old},
    {"Cast", cast_is_old},
    {"CastLike", [](const Node& node) { return saturation_is_old(node, node.operand(1)->type.dtype); }},
    {"ConvTranspose", conv_transpose_is_old},
    {"Dropout", dropout_is_old},
    // Its other modes had other names.
    {"GridSample", [](const Node& node) { return node.version < 20 && !attribute_is(node, "mode", "nearest"); }},
    // It had a scale and a bias for each group, not for each channel.
    {"GroupNormalization", [](const Node& node) { return node.version < 21; }},
    // Its coefficients were 25/46 and 21/46.
    {"HammingWindow", [](const Node& node) { return node.version < 29; }},
    {"Hardmax", softmax_is_old},
    {"LogSoftmax", softmax_is_old},
    {"Resize", resize_is_old},
    // It did not shift coordinates by half a pixel.
    {"RoiAlign", [](const Node& node) { return node.version < 16; }},
    {"Softmax", softmax_is_old},
};

bool is_all(const Value& value, int64_t number) {
  const std::optional<std::vector<int64_t>> integers = value.integers();
  return integers && std::ranges::count(*integers, number) == std::ssize(*integers);
}

double rounded(double number) { return static_cast<float>(number); }

/// The attribute that the lift takes: as written, or its default where an absent operand would mean something else.
std::optional<AttributeValue> lifted_value(const Node& node, const Lift& lift) {
  if (const AttributeValue* written = node.find_attribute(lift.attribute)) return *written;
  const bool default_differs = lift.op == "DFT" || (lift.op == "Clip" && node.operand(0)->type.dtype == DType::kF64);
  return default_differs && node.operand(lift.operand) == nullptr ? node.attribute(lift.attribute) : std::nullopt;
}

}  // namespace

Tensor Lift::to_operand(const AttributeValue& value, DType data) const {
  if (const auto* ints = std::get_if<std::vector<int64_t>>(&value)) return Tensor::of({std::ssize(*ints)}, *ints);
  if (const auto* floats = std::get_if<std::vector<double>>(&value)) {
    return Tensor::of({std::ssize(*floats)}, std::vector<float>(floats->begin(), floats->end()));
  }
  if (const auto* number = std::get_if<int64_t>(&value)) {
    return Tensor::of(form == Form::kIntAsList ? Extents{1} : Extents{}, std::vector{*number});
  }
  return Tensor::scalar(form == Form::kElement ? data : DType::kF32, std::get<double>(value));
}

std::optional<AttributeValue> Lift::to_attribute(const Tensor& tensor) const {
  if (!tensor) return std::nullopt;
  const bool is_list = form == Form::kInts || form == Form::kFloats;
  if (is_list ? tensor.rank() > 1 : tensor.size() != 1) return std::nullopt;
  if (form == Form::kInts || form == Form::kIntAsList || form == Form::kIntAsScalar) {
    if (!is_integer(tensor.dtype())) return std::nullopt;
    return is_list ? AttributeValue(tensor.integers()) : AttributeValue(tensor.integer(0));
  }
  if (!is_float(tensor.dtype())) return std::nullopt;
  std::vector<double> numbers;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    numbers.push_back(tensor.number(i));
    if (rounded(numbers.back()) != numbers.back() && !std::isnan(numbers.back())) return std::nullopt;
  }
  return is_list ? AttributeValue(std::move(numbers)) : AttributeValue(numbers[0]);
}

Versions::Versions(const OperatorHistory& of) : history(&of) {
  const std::string_view name = of.name;
  const std::string_view family = name.starts_with("Reduce") ? "Reduce" : name;
  lifts = {std::ranges::find(kLifts, family, &Lift::op),
           static_cast<size_t>(std::ranges::count(kLifts, family, &Lift::op))};
  for (const auto& [op, test] : kMeaningTests) {
    if (op == name) has_old_meaning = test;
  }
}

const Schema* schema_of(const Node& node) {
  const int64_t opset = node.graph().opset(kDomain).value_or(0);
  return opset < kOldestOpset || opset > newest_opset() ? nullptr : versions_of(node.op()).history->at(opset);
}

void drop_idle_operands(Node& node, const Schema& schema) {
  const size_t count = node.operand_count();
  const std::string& name = node.op().name;
  if ((count == 5 && name == "Slice" && schema.since < 10 && is_all(*node.operand(4), 1)) ||
      (count == 3 && name == "Dropout" && schema.since < 12 && is_all(*node.operand(2), 0))) {
    node.set_operands(node.operands().first(count - 1));
  }
}

bool lift_attributes(Node& node, std::span<const Lift> lifts) {
  const DType data = node.operand(0)->type.dtype;
  std::vector<std::pair<const Lift*, Tensor>> lifted;
  for (const Lift& lift : lifts) {
    const std::optional<AttributeValue> value = lifted_value(node, lift);
    if (const Value* operand = node.operand(lift.operand)) {
      if (value || !operand->constant) return false;
    } else if (value) {
      if (lift.form == Form::kElement && !is_float(data)) return false;
      lifted.emplace_back(&lift, lift.to_operand(*value, data));
      // Runtimes take an empty attribute for an absent one, which an empty operand is for reductions alone.
      if (lifted.back().second.size() == 0 && lift.op != "Reduce") return false;
    }
  }
  for (auto& [lift, tensor] : lifted) {
    node.remove_attribute(lift->attribute);
    node.set_operand(lift->operand, &node.graph().make_constant(std::move(tensor)));
  }
  return true;
}

size_t stored_operand_count(const Node& node) {
  const size_t count = node.operands().size();
  if (count < 2 || node.op().dialect != &dialect()) return count;
  const Versions& versions = versions_of(node.op());
  const Schema* schema = versions.lifts.empty() ? nullptr : schema_of(node);
  if (schema == nullptr || versions.lifts_at(*schema).empty()) return count;
  // A file's node that has too many operands was never lifted.
  if (node.view == Node::View::kOpaque && !node.is_new && !node.source.empty()) {
    for (const Value* operand : node.operands().subspan(std::min<size_t>(count, schema->max_operands))) {
      if (operand != nullptr && !operand->constant) return count;
    }
  }
  return std::min<size_t>(count, schema->max_operands);
}

bool is_only_lifted(const Value& value) {
  return !value.uses().empty() && std::ranges::all_of(value.uses(), [](const Use& use) {
    return use.operand >= stored_operand_count(*use.node);
  });
}

}  // namespace regraft::onnx
