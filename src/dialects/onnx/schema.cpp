#include "dialects/onnx/schema.h"

#include <algorithm>
#include <string>

namespace regraft::onnx {
namespace {

#include "dialects/onnx/schema_table.inc"

const Slot* slot_at(Rows rows, size_t index) {
  if (index < rows.count) return &kSlots[rows.first + index];
  if (rows.count == 0) return nullptr;
  const Slot& last = kSlots[rows.first + rows.count - 1];
  return last.has(Slot::kVariadic) ? &last : nullptr;
}

std::vector<std::string> words(std::string_view text) {
  std::vector<std::string> found;
  for (size_t start = 0; start < text.size(); start += found.back().size() + 1) {
    found.emplace_back(text.substr(start, text.find(' ', start) - start));
  }
  return found;
}

}  // namespace

std::optional<AttributeValue> AttributeSchema::default_value() const {
  if (presence != Presence::kDefaulted) return std::nullopt;
  if (kind == AttributeKind::kInt) return static_cast<int64_t>(default_number);
  if (kind == AttributeKind::kFloat) return default_number;
  if (kind == AttributeKind::kString) return std::string(default_text);
  if (kind == AttributeKind::kStrings) return words(default_text);
  std::vector<int64_t> numbers;
  for (const std::string& word : words(default_text)) numbers.push_back(std::stoll(word));
  return numbers;
}

const Slot* Schema::operand(size_t index) const { return slot_at(operand_rows, index); }
const Slot* Schema::result(size_t index) const { return slot_at(result_rows, index); }

std::span<const AttributeSchema> Schema::attributes() const {
  return {kAttributes + attribute_rows.first, attribute_rows.count};
}

const AttributeSchema* Schema::find_attribute(std::string_view name) const {
  if (name.empty() || name.size() >= sizeof(AttributeSchema::name)) return nullptr;
  for (const AttributeSchema& attribute : attributes()) {
    if (attribute.name[0] == name[0] && attribute.name == name) return &attribute;
  }
  return nullptr;
}

const Schema& OperatorHistory::newest() const { return kSchemas[schema_rows.first + schema_rows.count - 1]; }

const Schema* OperatorHistory::at(int64_t opset) const {
  for (size_t i = schema_rows.count; i-- > 0;) {
    if (kSchemas[schema_rows.first + i].since <= opset) return &kSchemas[schema_rows.first + i];
  }
  return nullptr;
}

std::span<const OperatorHistory> operator_table() { return kOperators; }
int64_t newest_opset() { return std::ssize(kIrVersionOfOpset) - 1; }
int64_t ir_version_of_opset(int64_t opset) { return kIrVersionOfOpset[std::clamp<int64_t>(opset, 0, newest_opset())]; }

}  // namespace regraft::onnx
