#include "dialects/tflite/schema.h"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace regraft::tfl {
namespace {

constexpr int kUnbounded = std::numeric_limits<int>::max();

#include "dialects/tflite/schema_table.inc"

[[noreturn]] void missing(std::string_view name) {
  throw std::logic_error("TFLite's schema has no " + std::string(name));
}

}  // namespace

std::string_view EnumSchema::member(int64_t number) const {
  return number >= 0 && number < count ? kMembers[first + number] : std::string_view();
}

std::optional<int64_t> EnumSchema::number(std::string_view member_name) const {
  const auto members = std::span(kMembers).subspan(first, count);
  const auto found = std::ranges::find(members, member_name);
  return found != members.end() ? std::optional(found - members.begin()) : std::nullopt;
}

size_t Field::width() const {
  if (kind <= FieldKind::kUint8) return 1;
  if (kind == FieldKind::kUint16) return 2;
  return kind == FieldKind::kInt64 || kind == FieldKind::kUint64 ? 8 : 4;
}

const EnumSchema* Field::enumeration() const {
  return target >= 0 && kind != FieldKind::kTable ? &kEnums[target] : nullptr;
}

const TableSchema& Field::table() const { return kTables[target]; }

std::span<const Field> TableSchema::fields() const { return std::span(kFields).subspan(first, count); }

const Field* TableSchema::find(std::string_view field) const {
  const std::span<const Field> all = fields();
  const auto found = std::ranges::find(all, field, &Field::name);
  return found != all.end() && !field.empty() ? &*found : nullptr;
}

size_t TableSchema::id(std::string_view field) const {
  const Field* found = find(field);
  if (found == nullptr) missing(field);
  return found - fields().data();
}

int64_t Builtin::code() const { return this - kBuiltins; }

const TableSchema* Builtin::options() const { return options_table >= 0 ? &kTables[options_table] : nullptr; }

std::span<const Builtin> builtins() { return kBuiltins; }

const TableSchema* find_table(std::string_view name) {
  const TableSchema* found = std::ranges::lower_bound(kTables, name, {}, &TableSchema::name);
  return found != std::end(kTables) && found->name == name ? found : nullptr;
}

const TableSchema& table_schema(std::string_view name) {
  const TableSchema* found = find_table(name);
  if (found == nullptr) missing(name);
  return *found;
}

const EnumSchema& enum_schema(std::string_view name) {
  const EnumSchema* found = std::ranges::find(kEnums, name, &EnumSchema::name);
  if (found == std::end(kEnums)) missing(name);
  return *found;
}

}  // namespace regraft::tfl
