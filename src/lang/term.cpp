#include "lang/term.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

/// A longer constant is a weight, and rules do not take it apart.
constexpr int64_t kLongestList = 65536;

template <typename T, typename Convert>
Term list_of(const std::vector<T>& items, const Convert& convert) {
  Term::List list;
  list.reserve(items.size());
  for (const T& item : items) list.emplace_back(convert(item));
  return list;
}

/// Appends the numbers in `term`, whose lists must be rectangular.
bool flatten(const Term& term, std::span<const int64_t> extents, Term::List& numbers) {
  const auto* list = term.get<Term::List>();
  if (list == nullptr && extents.empty()) return !numbers.emplace_back(term.to_number()).is_unknown();
  if (term.is_unknown()) return false;
  if (list == nullptr || extents.empty() || std::ssize(*list) != extents[0])
    fail("the rows of a constant differ in length");
  return std::ranges::all_of(*list, [&](const Term& item) { return flatten(item, extents.subspan(1), numbers); });
}

template <typename T, typename Convert>
std::optional<AttributeValue> vector_of(const Term& term, const Convert& convert) {
  const Term list = term.to_list();
  if (list.is_unknown()) return std::nullopt;
  std::vector<T> result;
  for (const Term& item : *list.get<Term::List>()) {
    std::optional<T> converted = convert(item);
    if (!converted) return std::nullopt;
    result.push_back(*std::move(converted));
  }
  return result;
}

AttributeKind natural_kind(const Term& term) {
  if (term.value() != nullptr) return AttributeKind::kTensor;
  if (term.get<std::string>() != nullptr) return AttributeKind::kString;
  const auto* list = term.get<Term::List>();
  if (list == nullptr) return term.is_integral() ? AttributeKind::kInt : AttributeKind::kFloat;
  if (!list->empty() && list->front().get<std::string>() != nullptr) return AttributeKind::kStrings;
  return term.is_integral() ? AttributeKind::kInts : AttributeKind::kFloats;
}

}  // namespace

Term Term::element_of(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kString) return tensor.strings()[static_cast<size_t>(index)];
  if (!holds_numbers(tensor.dtype())) return Unknown{};
  if (is_float(tensor.dtype())) return Real{tensor.number(index), tensor.dtype()};
  const int64_t integer = tensor.integer(index);
  return tensor.dtype() == DType::kU64 && integer < 0 ? Term(Unknown{}) : Term(Dim(integer));
}

Term Term::attribute_of(const Node& node, std::string_view name) {
  const std::optional<AttributeValue> value = node.attribute(name);
  if (!value) {
    const bool may_have_default = node.op().find_attribute(name) != nullptr && node.operand(0) != nullptr &&
                                  node.operand(0)->type.is_tensor() && !node.operand(0)->type.shape;
    return may_have_default && node.op().find_attribute(name)->kind == AttributeKind::kInts ? Term(Unknown{}) : Term();
  }
  const auto integer = [](int64_t number) { return Term(Dim(number)); };
  const auto real = [](double number) { return Term(Real{number, DType::kF32}); };
  Term term = Unknown{};
  switch (kind_of(*value)) {
    case AttributeKind::kInt: term = integer(std::get<int64_t>(*value)); break;
    case AttributeKind::kInts: term = list_of(std::get<std::vector<int64_t>>(*value), integer); break;
    case AttributeKind::kFloat: return real(std::get<double>(*value));
    case AttributeKind::kFloats: return list_of(std::get<std::vector<double>>(*value), real);
    case AttributeKind::kString: return std::get<std::string>(*value);
    case AttributeKind::kStrings: return list_of(std::get<std::vector<std::string>>(*value), std::identity());
    case AttributeKind::kTensor: return &node.graph().make_constant(std::get<Tensor>(*value));
    case AttributeKind::kType: {
      const Type& type = std::get<Type>(*value);
      return type.shape ? of(*type.shape) : Term(type.dtype);
    }
    default: return term;
  }
  const AttributeSpec* spec = node.op().find_attribute(name);
  return spec != nullptr && spec->is_axis ? as_axes(term, axis_rank(node)) : term;
}

void Term::fail_kind(std::string_view expected) const { fail("expected {}, found {}", expected, to_string(*this)); }

Answer Term::truth() const {
  if (const bool* holds = get<bool>()) return answer(*holds);
  if (!is_unknown()) fail_kind("a condition");
  return Answer::kUnknown;
}

Value& Term::require_value() const {
  if (value() == nullptr) fail_kind("a value of the graph");
  return *value();
}

const std::string& Term::require_string() const {
  if (get<std::string>() == nullptr) fail_kind("a string");
  return *get<std::string>();
}

Term Term::to_number() const {
  if (get<Integer>() != nullptr || get<Real>() != nullptr) return *this;
  if (const bool* holds = get<bool>()) return Dim(*holds ? 1 : 0);
  if (is_unknown() || is_none()) return Unknown{};
  if (value() == nullptr) fail_kind("a number");
  const Tensor& tensor = value()->constant;
  if (!tensor) {
    const auto& elements = value()->elements;
    const bool uniform =
        elements && !elements->empty() && std::ranges::count(*elements, elements->front()) == std::ssize(*elements);
    return uniform ? Term(elements->front()) : Term(Unknown{});
  }
  if (tensor.size() == 0 || !holds_numbers(tensor.dtype())) return Unknown{};
  for (int64_t i = 1; i < tensor.size() && !tensor.is_splat(); ++i) {
    if (tensor.code(i) != tensor.code(0)) return Unknown{};
  }
  return element_of(tensor, 0);
}

Dim Term::to_dim() const {
  const Term number = to_number();
  if (const auto* integer = number.get<Integer>()) return integer->value;
  const auto* real = number.get<Real>();
  const bool whole = real != nullptr && std::trunc(real->value) == real->value && std::fabs(real->value) < 0x1p63;
  return whole ? Dim(static_cast<int64_t>(real->value)) : Dim();
}

std::optional<int64_t> Term::to_integer() const {
  const Dim dim = to_dim();
  return dim.is_static() ? std::optional(dim.value()) : std::nullopt;
}

std::optional<double> Term::to_real() const {
  const Term number = to_number();
  if (const auto* real = number.get<Real>()) return real->value;
  const auto integer = number.to_integer();
  return integer ? std::optional(static_cast<double>(*integer)) : std::nullopt;
}

Term Term::to_list() const {
  if (get<List>() != nullptr) return *this;
  if (is_unknown() || is_none()) return Unknown{};
  if (value() == nullptr) fail_kind("a list");
  const Tensor& tensor = value()->constant;
  if (!tensor) return value()->elements ? of(*value()->elements) : Term(Unknown{});
  if (tensor.size() > kLongestList) return Unknown{};
  List items;
  items.reserve(static_cast<size_t>(tensor.size()));
  for (int64_t i = 0; i < tensor.size(); ++i) items.push_back(element_of(tensor, i));
  return items;
}

std::optional<std::vector<Dim>> Term::to_dims() const {
  const Term list = to_list();
  if (list.is_unknown()) return std::nullopt;
  std::vector<Dim> dims;
  dims.reserve(list.get<List>()->size());
  for (const Term& item : *list.get<List>()) dims.push_back(item.to_dim());
  return dims;
}

DType Term::to_dtype() const {
  if (const DType* dtype = get<DType>()) return *dtype;
  if (value() != nullptr) return value()->type.is_tensor() ? value()->type.dtype : DType::kUnknown;
  if (get<Integer>() != nullptr) return dtype_from_number(to_integer().value_or(0));
  if (is_unknown() || is_none()) return DType::kUnknown;
  const auto parsed = get<std::string>() != nullptr ? parse_dtype(*get<std::string>()) : std::nullopt;
  if (!parsed) fail_kind("a dtype, such as \"f32\"");
  return *parsed;
}

bool Term::is_integral() const {
  if (const auto* list = get<List>()) return std::ranges::all_of(*list, &Term::is_integral);
  return value() != nullptr ? !is_float(value()->type.dtype) : get<Real>() == nullptr;
}

Tensor Term::to_tensor(DType dtype) const {
  Extents extents;
  for (const List* list = get<List>(); list != nullptr; list = list->empty() ? nullptr : list->front().get<List>()) {
    extents.push_back(std::ssize(*list));
  }
  List numbers;
  if (!flatten(*this, extents, numbers) || !holds_numbers(dtype)) return {};
  Tensor tensor = Tensor::allocate(dtype, std::move(extents));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const Term& number = numbers[static_cast<size_t>(i)];
    if (is_float(dtype)) {
      const auto real = number.to_real();
      if (!real) return {};
      tensor.set_number(i, *real);
      const double stored = tensor.number(i);
      if (std::isfinite(stored) != std::isfinite(*real) || (stored == 0) != (*real == 0)) return {};
    } else {
      const auto integer = number.to_integer();
      if (!integer || (*integer < 0 && !is_signed_integer(dtype))) return {};
      tensor.set_integer(i, *integer);
      if (tensor.integer(i) != *integer) return {};
    }
  }
  return tensor;
}

std::optional<AttributeValue> Term::to_attribute(std::optional<AttributeKind> kind) const {
  if (is_unknown()) return std::nullopt;
  switch (kind ? *kind : natural_kind(*this)) {
    case AttributeKind::kInt:
      if (get<DType>() != nullptr || get<std::string>() != nullptr) return static_cast<int64_t>(to_dtype());
      return to_integer();
    case AttributeKind::kFloat: return to_real();
    case AttributeKind::kString:
      return get<DType>() != nullptr ? std::string(to_string(*get<DType>())) : require_string();
    case AttributeKind::kInts: return vector_of<int64_t>(*this, [](const Term& item) { return item.to_integer(); });
    case AttributeKind::kFloats: return vector_of<double>(*this, [](const Term& item) { return item.to_real(); });
    case AttributeKind::kStrings:
      return vector_of<std::string>(*this, [](const Term& item) { return std::optional(item.require_string()); });
    case AttributeKind::kTensor:
      return require_value().constant ? std::optional<AttributeValue>(value()->constant) : std::nullopt;
    case AttributeKind::kType:
      if (get<List>() != nullptr) return Type::tensor(DType::kUnknown, to_dims());
      return to_dtype() != DType::kUnknown ? std::optional<AttributeValue>(Type::tensor(to_dtype())) : std::nullopt;
    default: fail("a rule cannot write an attribute of this kind");
  }
}

int64_t axis_rank(const Node& node) {
  const Value* counted = node.op().has(Op::kAxesOfResult) ? node.result() : node.operand(0);
  return counted != nullptr ? counted->type.rank().value_or(0) : 0;
}

Term as_axes(const Term& term, int64_t rank) {
  if (const auto* list = term.get<Term::List>())
    return list_of(*list, [rank](const Term& item) { return as_axes(item, rank); });
  const auto* integer = term.get<Term::Integer>();
  if (integer == nullptr || !integer->value.is_static()) return term;
  const int64_t axis = integer->value.value();
  return Term::Integer{axis < 0 ? axis + rank : axis, rank};
}

std::string to_string(const Term& term) {
  constexpr size_t kMostShown = 16;
  if (const bool* holds = term.get<bool>()) return *holds ? "true" : "false";
  if (const auto* integer = term.get<Term::Integer>())
    return integer->value.newer_than(0) ? "?" : to_string(integer->value);
  if (const auto* real = term.get<Term::Real>()) {
    return real->dtype == DType::kF32 ? fmt::format("{}", static_cast<float>(real->value))
                                      : fmt::format("{}", real->value);
  }
  if (const DType* dtype = term.get<DType>()) return std::string(to_string(*dtype));
  if (const auto* op = term.get<const Op*>()) return printable((*op)->name);
  if (const auto* text = term.get<std::string>()) return string_literal(*text);
  if (const Value* value = term.value()) {
    if (!value->constant || value->constant.size() > 8) return fmt::format("'{}'", printable(value->name));
    return to_string(value->constant.rank() == 0 ? Term::element_of(value->constant, 0) : term.to_list());
  }
  std::string text;
  if (const auto* list = term.get<Term::List>()) {
    for (size_t i = 0; i < std::min(list->size(), kMostShown); ++i) text += (i > 0 ? ", " : "") + to_string((*list)[i]);
    return "[" + text + (list->size() > kMostShown ? ", ...]" : "]");
  }
  if (const auto* attributes = term.get<Term::Attributes>()) {
    for (const Attribute& attribute : *attributes) add_item(text, printable(attribute.name));
    return "{" + text + "}";
  }
  return term.is_none() ? "none" : "unknown";
}

}  // namespace regraft
