// Texts, terms and attributes, to and from Python objects.
#include <algorithm>

#include "bindings.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::python {
namespace {

constexpr int kDeepestList = 64;

nb::object checked(PyObject* object) {
  if (object == nullptr) nb::raise_python_error();
  return nb::steal(object);
}

Term nested_term(nb::handle object, Graph& graph, int depth) {
  if (object.is_none()) return {};
  if (nb::isinstance<Value>(object)) return nb::cast<Value*>(object);
  if (nb::isinstance<Tensor>(object)) return &graph.make_constant(nb::cast<Tensor>(object));
  if (nb::isinstance<nb::bool_>(object)) return nb::cast<bool>(object);
  if (nb::isinstance<nb::float_>(object)) return Term::Real{nb::cast<double>(object)};
  if (nb::isinstance<nb::str>(object) || nb::isinstance<nb::bytes>(object)) return to_bytes(object);
  if (int64_t integer = 0; nb::isinstance<nb::int_>(object) && nb::try_cast(object, integer)) return Dim(integer);
  if (!nb::isinstance<nb::list>(object) || depth == kDeepestList)
    fail("{} cannot be an operand or an attribute", printable(nb::repr(object).c_str()));
  Term::List items;
  for (const nb::handle item : object) items.push_back(nested_term(item, graph, depth + 1));
  return items;
}

}  // namespace

nb::object from_text(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.empty() ? "" : text.data(), std::ssize(text), "surrogateescape"));
}

std::string to_bytes(nb::handle text) {
  const auto bytes = nb::borrow<nb::bytes>(
      nb::isinstance<nb::bytes>(text) ? text
                                      : checked(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

std::vector<std::string> to_texts(nb::handle texts) {
  std::vector<std::string> result;
  for (const nb::handle text : texts) result.push_back(to_bytes(text));
  return result;
}

DType to_dtype(const std::string& name) {
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype || *dtype == DType::kUnknown) fail("'{}' is no dtype", printable(name));
  return *dtype;
}

nb::object from_dim(Dim dim) {
  if (dim.is_static()) return nb::int_(dim.value());
  if (dim.is_unknown() || dim.newer_than(0)) return nb::none();
  return from_text(dim.name() ? std::string(*dim.name()) : to_string(dim));
}

nb::object from_attribute(std::string_view name, const AttributeValue& value) {
  const auto number = [](auto item) { return nb::cast(item); };
  switch (kind_of(value)) {
    case AttributeKind::kInt: return number(std::get<int64_t>(value));
    case AttributeKind::kFloat: return number(std::get<double>(value));
    case AttributeKind::kString: return from_text(std::get<std::string>(value));
    case AttributeKind::kInts: return list_of(std::get<std::vector<int64_t>>(value), number);
    case AttributeKind::kFloats: return list_of(std::get<std::vector<double>>(value), number);
    case AttributeKind::kStrings: return list_of(std::get<std::vector<std::string>>(value), from_text);
    case AttributeKind::kTensor: return nb::cast(Tensor(std::get<Tensor>(value)));
    case AttributeKind::kGraph: return borrowed(std::get<Graph*>(value));
    case AttributeKind::kType: {
      const Type& type = std::get<Type>(value);
      if (type.shape) return list_of(*type.shape, from_dim);
      return type.dtype != DType::kUnknown ? from_text(to_string(type.dtype)) : nb::none();
    }
    case AttributeKind::kReference: fail("the attribute '{}' is set by the function's caller", printable(name));
    default: fail("Python cannot read an attribute of the kind of '{}'", printable(name));
  }
}

nb::object from_term(const Term& term) {
  if (term.value() != nullptr) return borrowed(term.value());
  if (const auto* op = term.get<const Op*>()) return borrowed(*op);
  if (const auto* holds = term.get<bool>()) return nb::bool_(*holds);
  if (const auto* integer = term.get<Term::Integer>()) return from_dim(integer->value);
  if (const auto* real = term.get<Term::Real>()) return nb::float_(real->value);
  if (const auto* dtype = term.get<DType>()) return from_text(to_string(*dtype));
  if (const auto* text = term.get<std::string>()) return from_text(*text);
  if (const auto* list = term.get<Term::List>()) return list_of(*list, from_term);
  if (term.get<Term::Attributes>() == nullptr) return nb::none();
  nb::dict attributes;
  for (const Attribute& each : *term.get<Term::Attributes>())
    attributes[from_text(each.name)] = from_attribute(each.name, each.value);
  return attributes;
}

Term to_term(nb::handle object, Graph& graph) { return nested_term(object, graph, 0); }

Term::Attributes to_attributes(const Op& op, const nb::dict& attributes, Graph& graph) {
  Term::Attributes result;
  for (const auto [key, given] : attributes) {
    const std::string name = to_bytes(key);
    const AttributeSpec* spec = op.find_attribute(name);
    if (spec == nullptr && op.dialect != nullptr) {
      std::vector<std::string_view> names(op.attributes.size());
      std::ranges::transform(op.attributes, names.begin(), &AttributeSpec::name);
      fail("{} has no attribute '{}'; {}", op.name, printable(name),
           closest(name, names) ? did_you_mean(name, names) : "operators are spelled as in their newest version");
    }
    try {
      auto value = to_term(given, graph).to_attribute(spec != nullptr ? std::optional(spec->kind) : std::nullopt);
      if (!value) fail("it cannot be {}", printable(nb::repr(given).c_str()));
      result.push_back({name, *std::move(value)});
    } catch (const Error& error) {
      fail("the attribute '{}' of {}: {}", printable(name), printable(op.name), error.what());
    }
  }
  return result;
}

}  // namespace regraft::python
