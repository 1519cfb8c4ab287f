#include "dialects/tf/signature.h"

#include <algorithm>
#include <array>

#include "dialects/tf/dtypes.h"
#include "ir/model.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tf {
namespace {

/// The length of an argument, as far as the attributes that are written on the node tell.
std::optional<int64_t> written_length(const Schema& schema, const Argument& argument, const Node& node) {
  if (!argument.is_run()) return 1;
  const AttributeValue* value =
      node.find_attribute(schema.attributes()[std::max(argument.count, argument.dtypes)].name);
  if (const auto* dtypes = std::get_if<std::vector<int64_t>>(value); dtypes != nullptr && argument.dtypes >= 0) {
    return std::ssize(*dtypes);
  }
  const auto* count = argument.count >= 0 ? std::get_if<int64_t>(value) : nullptr;
  return count != nullptr && *count >= 0 ? std::optional(*count) : std::nullopt;
}

std::optional<AttributeValue> implied_by_operands(const Node& node, const Schema& schema, int64_t place) {
  const auto is_tied = [place](const Argument& each) {
    return each.dtype == place || each.count == place || each.dtypes == place;
  };
  const auto tied = std::ranges::find_if(schema.operands(), is_tied);
  if (tied == schema.operands().end()) return std::nullopt;
  const auto arguments = operand_arguments(schema, node.operand_count(), &node);
  if (!arguments) return std::nullopt;
  if (tied->count == place) return std::ranges::count(*arguments, &*tied);
  std::vector<int64_t> dtypes;
  for (size_t i = 0; i < arguments->size(); ++i) {
    const Type type =
        node.operand(i) != nullptr ? Type{node.operand(i)->type.kind, node.operand(i)->type.dtype} : Type();
    if ((*arguments)[i]->dtype == place && code_of_type(type)) return type;
    if ((*arguments)[i] == &*tied) dtypes.push_back(static_cast<int64_t>(type.dtype));
  }
  if (tied->dtypes != place || std::ranges::count(dtypes, 0) > 0) return std::nullopt;
  return dtypes;
}

const std::shared_ptr<const Type>& declaration_of(DType dtype) {
  static const auto kDeclarations = [] {
    std::array<std::shared_ptr<const Type>, static_cast<size_t>(DType::kBF16) + 1> all;
    for (size_t i = 0; i < all.size(); ++i) all[i] = std::make_shared<const Type>(Type::tensor(static_cast<DType>(i)));
    return all;
  }();
  return kDeclarations.at(static_cast<size_t>(dtype));
}

}  // namespace

std::optional<std::vector<const Argument*>> operand_arguments(const Schema& schema, size_t count, const Node* node) {
  const std::span<const Argument> declared = schema.operands();
  const auto runs = static_cast<size_t>(std::ranges::count_if(declared, &Argument::is_run));
  if (count + runs < declared.size()) return std::nullopt;
  std::vector<const Argument*> arguments;
  arguments.reserve(count);
  for (const Argument& argument : declared) {
    size_t length = argument.is_run() ? (count + runs - declared.size()) / runs : 1;
    if (runs > 1 && node != nullptr) length = written_length(schema, argument, *node).value_or(length);
    if (length > count) return std::nullopt;
    arguments.insert(arguments.end(), length, &argument);
  }
  return arguments.size() == count ? std::optional(std::move(arguments)) : std::nullopt;
}

std::optional<AttributeValue> implied_attribute(const Node& node, const AttributeSchema& attribute) {
  if (attribute.form != Form::kDType && attribute.form != Form::kDTypes && attribute.form != Form::kInt) {
    return std::nullopt;
  }
  const Schema& schema = *schema_of(node.op());
  const int64_t place = &attribute - schema.attributes().data();
  if (auto value = implied_by_operands(node, schema, place)) return value;
  const bool counts_results = schema.results().size() == 1 && schema.results()[0].count == place;
  return counts_results && !node.results().empty() ? std::optional(std::ssize(node.results())) : std::nullopt;
}

std::optional<std::vector<Type>> result_types(const Node& node, size_t most) {
  const Schema& schema = *schema_of(node.op());
  std::vector<Type> types;
  for (const Argument& argument : schema.results()) {
    const std::optional<int64_t> length = written_length(schema, argument, node);
    if (!length || static_cast<size_t>(*length) > most - types.size()) return std::nullopt;
    Type type = type_of_code(argument.dtype_code).value_or(Type());
    const int8_t place = std::max(argument.dtype, argument.dtypes);
    const auto stated = place >= 0 ? node.attribute(schema.attributes()[place].name) : std::nullopt;
    if (stated && std::holds_alternative<Type>(*stated)) type = std::get<Type>(*stated);
    for (int64_t i = 0; i < *length; ++i) {
      types.push_back(
          argument.dtypes < 0 ? type : Type::tensor(dtype_from_number(std::get<std::vector<int64_t>>(*stated)[i])));
    }
  }
  return types;
}

void add_results(Node& node, size_t otherwise, size_t& room) {
  constexpr size_t kUsualName = 256;
  const auto types = schema_of(node.op()) != nullptr ? result_types(node, room) : std::nullopt;
  const size_t count = types ? types->size() : otherwise;
  const size_t cost = count * (1 + node.name.size() / kUsualName);
  if (cost > room) fail("the node '{}' has too many outputs", printable(node.name));
  room -= cost;
  for (size_t i = 0; i < count; ++i) {
    Value& result = node.add_result();
    result.name = i == 0 ? node.name : node.graph().model().keep(fmt::format("{}:{}", node.name, i));
    if (types && (*types)[i].is_tensor()) result.declared = declaration_of((*types)[i].dtype);
  }
}

std::optional<int64_t> first_port(const Node& node, std::string_view name) {
  const Schema* schema = schema_of(node.op());
  if (schema == nullptr || schema->results().size() == 1) return 0;
  int64_t port = 0;
  for (const Argument& argument : schema->results()) {
    if (argument.name == name) return port;
    port += std::min(written_length(*schema, argument, node).value_or(0), std::ssize(node.results()));
  }
  return std::nullopt;
}

}  // namespace regraft::tf
