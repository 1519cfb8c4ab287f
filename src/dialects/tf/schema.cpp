#include "dialects/tf/schema.h"

#include <algorithm>

#include "dialects/tf/dtypes.h"

namespace regraft::tf {
namespace {

using namespace std::string_view_literals;

#include "dialects/tf/schema_table.inc"

}  // namespace

AttributeKind kind_of(Form form) {
  switch (form) {
    case Form::kString: return AttributeKind::kString;
    case Form::kInt:
    case Form::kBool: return AttributeKind::kInt;
    case Form::kFloat: return AttributeKind::kFloat;
    case Form::kDType:
    case Form::kShape: return AttributeKind::kType;
    case Form::kTensor: return AttributeKind::kTensor;
    case Form::kStrings: return AttributeKind::kStrings;
    case Form::kInts:
    case Form::kBools:
    case Form::kDTypes: return AttributeKind::kInts;
    case Form::kFloats: return AttributeKind::kFloats;
    case Form::kOther: break;
  }
  return AttributeKind::kOpaque;
}

bool AttributeSchema::allows(DType dtype) const {
  const Encoding* encoding = encoding_of(dtype);
  return encoding != nullptr && (allowed == 0 || ((allowed >> encoding->code) & 1U) != 0);
}

std::span<const Argument> Schema::operands() const { return {kArguments + operand_rows.first, operand_rows.count}; }
std::span<const Argument> Schema::results() const { return {kArguments + result_rows.first, result_rows.count}; }
std::span<const AttributeSchema> Schema::attributes() const {
  return {kAttributes + attribute_rows.first, attribute_rows.count};
}

const AttributeSchema* Schema::find_attribute(std::string_view attribute) const {
  const auto all = attributes();
  const auto found = std::ranges::find(all, attribute, &AttributeSchema::name);
  return found != all.end() ? &*found : nullptr;
}

std::span<const Schema> operator_table() { return kSchemas; }

const Schema* find_schema(std::string_view name) {
  const Schema* found = std::ranges::lower_bound(kSchemas, name, {}, &Schema::name);
  return found != std::end(kSchemas) && found->name == name ? found : nullptr;
}

}  // namespace regraft::tf
