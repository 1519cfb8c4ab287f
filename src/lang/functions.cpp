#include "lang/functions.h"

#include "lang/function_registry.h"

namespace regraft {
namespace {

std::vector<const BuiltinFunction*>& all_functions() {
  static auto functions = [] {
    std::vector<const BuiltinFunction*> all;
    for (const auto family : {number_functions(), list_functions(), graph_functions()}) {
      for (const BuiltinFunction& function : family) all.push_back(&function);
    }
    return all;
  }();
  return functions;
}

}  // namespace

void register_functions(std::span<const BuiltinFunction> functions) {
  for (const BuiltinFunction& function : functions) {
    if (find_function(function.name) == nullptr) all_functions().push_back(&function);
  }
}

const BuiltinFunction* find_function(std::string_view name) {
  for (const BuiltinFunction* function : all_functions()) {
    if (function->name == name) return function;
  }
  return nullptr;
}

std::vector<std::string_view> function_names() {
  std::vector<std::string_view> names;
  for (const BuiltinFunction* function : all_functions()) names.push_back(function->name);
  return names;
}

}  // namespace regraft
