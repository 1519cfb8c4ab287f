#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "ir/model.h"
#include "lang/term.h"

// `regraft._core` hands out bare pointers into models. The Python code above it keeps those models
// alive, refuses stale and foreign handles, and lets nothing edit a model while the engine holds it.

namespace regraft::python {

namespace nb = nanobind;

/// None for null.
template <typename T>
nb::object borrowed(T* object) {
  return nb::cast(object, nb::rv_policy::reference);
}

template <typename Range, typename Convert>
nb::list list_of(const Range& items, const Convert& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

template <typename Range>
nb::list borrowed_list(const Range& objects) {
  return list_of(objects, [](auto* object) { return borrowed(object); });
}

/// The objects in a list of handles; null for None.
template <typename T>
std::vector<T*> pointers_in(nb::handle handles) {
  std::vector<T*> objects;
  for (const nb::handle each : handles) objects.push_back(nb::cast<T*>(each));
  return objects;
}

/// Bytes that are no UTF-8 make the round trip as surrogates.
nb::object from_text(std::string_view text);
std::string to_bytes(nb::handle text);
std::vector<std::string> to_texts(nb::handle texts);

/// A number, a symbol's or an expression's text, or None.
nb::object from_dim(Dim dim);
nb::object from_term(const Term& term);
nb::object from_attribute(std::string_view name, const AttributeValue& value);

/// A tensor becomes a detached constant of `graph`.
Term to_term(nb::handle object, Graph& graph);
Term::Attributes to_attributes(const Op& op, const nb::dict& attributes, Graph& graph);
DType to_dtype(const std::string& name);

void bind_tensors(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_surgery(nb::module_& module);
void bind_matching(nb::module_& module);
void bind_partitioning(nb::module_& module);
void bind_rewriting(nb::module_& module);

}  // namespace regraft::python
