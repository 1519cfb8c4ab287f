#include "dialects/onnx/node_writer.h"

#include <algorithm>

#include "dialects/onnx/composite_names.h"
#include "dialects/onnx/onnx.h"
#include "dialects/onnx/records.h"
#include "dialects/onnx/versions.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx {
namespace {

using Code = AttributeCode;

/// In the order of `AttributeKind`.
constexpr Code kCodes[] = {Code::kInt,       Code::kFloat,     Code::kString,   Code::kInts,
                           Code::kFloats,    Code::kStrings,   Code::kTensor,   Code::kGraph,
                           Code::kTypeProto, Code::kUndefined, Code::kUndefined};

/// The file's record of the attribute from which this operand was lifted, if it still agrees.
std::string_view lifted_record(const Node& node, const Lift& lift, AttributeKind kind) {
  const Tensor& operand = node.operand(lift.operand)->constant;
  for (Fields field(node.is_new ? "" : node.source); field.next();) {
    if (field.key != node_proto::kAttribute) continue;
    const AttributeRecord stored(field.bytes);
    if (stored.name != lift.attribute || kind_of(stored.value) != kind) continue;
    if (identical(lift.to_operand(stored.value, operand.dtype()), operand)) return field.bytes;
  }
  return {};
}

/// The node's attributes together with its operands from `first_lifted` on, in the file's order.
std::vector<Attribute> lowered_attributes(const Node& node, size_t first_lifted) {
  std::vector<Attribute> attributes = node.attributes;
  const std::span<const Lift> lifts = versions_of(node.op()).lifts;
  for (size_t i = first_lifted; i < node.operands().size(); ++i) {
    if (node.operand(i) == nullptr) continue;
    const auto lift = std::ranges::find(lifts, i, &Lift::operand);
    std::optional<AttributeValue> value;
    if (lift != lifts.end()) value = lift->to_attribute(node.operand(i)->constant);
    if (!value || node.find_attribute(lift->attribute) != nullptr) {
      fail("opset {} cannot express operand {} of {}", *node.graph().opset(kDomain), i, describe(node));
    }
    const std::string_view record = lifted_record(node, *lift, kind_of(*value));
    if (record.empty() && node.operand(i)->constant.size() == 0 && lift->op == "Reduce") continue;
    attributes.push_back({std::string(lift->attribute), std::move(*value), record});
  }
  std::ranges::stable_sort(attributes, std::less(), [](const Attribute& attribute) { return attribute.source.data(); });
  return attributes;
}

/// The kind of value that a reference stands for, as the operator's specification has it.
Code referenced_code(const Attribute& attribute, const Op* op) {
  if (op != nullptr && op->dialect == &dialect()) {
    const OperatorHistory& history = *versions_of(*op).history;
    for (int64_t opset = newest_opset(); history.at(opset) != nullptr; opset = history.at(opset)->since - 1) {
      if (const auto* spec = history.at(opset)->find_attribute(attribute.name)) {
        return spec->kind == AttributeKind::kOpaque ? Code::kSparseTensor : kCodes[static_cast<size_t>(spec->kind)];
      }
    }
  }
  return Code::kUndefined;
}

}  // namespace

void NodeWriter::add_attribute(const Attribute& attribute, const Op* op) {
  namespace proto = attribute_proto;
  const AttributeValue& value = attribute.value;
  Code code = kCodes[value.index()];
  out_.add_bytes(proto::kName, attribute.name);
  switch (kind_of(value)) {
    case AttributeKind::kInt: out_.add_integer(proto::kInt, std::get<int64_t>(value)); break;
    case AttributeKind::kFloat: out_.add_float(proto::kFloat, std::get<double>(value)); break;
    case AttributeKind::kString: out_.add_bytes(proto::kString, std::get<std::string>(value)); break;
    case AttributeKind::kTensor: tensors_.add(proto::kTensor, std::get<Tensor>(value)); break;
    case AttributeKind::kGraph: add_body_(proto::kGraph, *std::get<Graph*>(value)); break;
    case AttributeKind::kType: types_.add_type(proto::kTypeProto, std::get<Type>(value)); break;
    case AttributeKind::kInts:
      for (const int64_t number : std::get<std::vector<int64_t>>(value)) out_.add_integer(proto::kInts, number);
      break;
    case AttributeKind::kFloats:
      for (const double number : std::get<std::vector<double>>(value)) out_.add_float(proto::kFloats, number);
      break;
    case AttributeKind::kStrings:
      for (const std::string& text : std::get<std::vector<std::string>>(value)) out_.add_bytes(proto::kStrings, text);
      break;
    case AttributeKind::kReference:
      out_.add_bytes(proto::kReference, std::get<AttributeReference>(value).name);
      code = referenced_code(attribute, op);
      break;
    case AttributeKind::kOpaque: fail("the value of the attribute '{}' is not known", printable(attribute.name));
  }
  out_.add_integer(proto::kType, static_cast<int64_t>(code));
}

void NodeWriter::add_bodies_to_record(std::span<const Attribute> bodies) {
  for (Fields field(bodies[0].source); field.next();) {
    if (field.key != attribute_proto::kGraph && field.key != attribute_proto::kGraphs) {
      out_.append(field.whole);
    } else if (!bodies.empty()) {
      add_body_(field.key, *std::get<Graph*>(bodies[0].value));
      bodies = bodies.subspan(1);
    }
  }
}

void NodeWriter::add_attributes(Key key, std::span<const Attribute> attributes, const Op* op) {
  while (!attributes.empty()) {
    const Attribute& first = attributes[0];
    size_t count = 1;
    if (first.source.empty()) {
      out_.add_nested(key, [&] { add_attribute(first, op); });
    } else if (kind_of(first.value) == AttributeKind::kGraph) {
      while (count < attributes.size() && attributes[count].source.data() == first.source.data()) ++count;
      out_.add_nested(key, [&] { add_bodies_to_record(attributes.first(count)); });
    } else {
      tensors_.copy(key, Message::kAttribute, first.source);
    }
    attributes = attributes.subspan(count);
  }
}

void NodeWriter::add_node(Key key, const Node& node) {
  out_.add_nested(key, [&] {
    const bool has_record = !node.is_new && !node.source.empty();
    const size_t stored = stored_operand_count(node);
    for (const Value* operand : node.operands().first(has_record ? stored : std::min(stored, node.operand_count()))) {
      out_.add_bytes(node_proto::kInput, operand != nullptr ? operand->name : "");
    }
    for (const Value* result : node.results())
      out_.add_bytes(node_proto::kOutput, result != nullptr ? result->name : "");

    // The nodes of bodies add theirs above these, and take them off again.
    const size_t first_kept = kept_fields_.size();
    bool has_name = !node.name.empty();
    std::string_view op_type;
    for (Fields field(node.source); field.next();) {
      switch (field.key) {
        case node_proto::kInput:
        case node_proto::kOutput:
        case node_proto::kAttribute: break;
        case node_proto::kOpType: op_type = field.bytes; break;
        case node_proto::kName: has_name |= has_record && field.bytes.empty(); break;
        case node_proto::kDocString:
        case node_proto::kMetadata: kept_fields_.push_back(field.whole); break;
        default:
          if (has_record) kept_fields_.push_back(field.whole);
      }
    }
    if (has_name) out_.add_bytes(node_proto::kName, node.name);
    if (has_record) {
      out_.add_bytes(node_proto::kOpType, op_type);
    } else {
      out_.add_bytes(node_proto::kOpType, name_in_file(node.op(), node.callee));
    }
    if (stored < node.operands().size()) {
      add_attributes(node_proto::kAttribute, lowered_attributes(node, stored), &node.op());
    } else {
      add_attributes(node_proto::kAttribute, node.attributes, &node.op());
    }
    if (!has_record && node.op().domain != kDomain)
      out_.add_bytes(node_proto::kDomain, domain_in_file(node.op().domain));
    if (!has_record && node.callee != nullptr && !node.callee->overload.empty() && !has_overload_in_name(node.callee)) {
      out_.add_bytes(node_proto::kOverload, node.callee->overload);
    }
    for (size_t i = first_kept; i < kept_fields_.size(); ++i) out_.append(kept_fields_[i]);
    kept_fields_.resize(first_kept);
  });
}

}  // namespace regraft::onnx
