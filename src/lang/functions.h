#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "lang/term.h"

namespace regraft {

/// What the functions that reach beyond their arguments need from the engine.
class FunctionContext {
 public:
  /// Where the rule is being tried.
  virtual Graph& graph() const = 0;

  /// Says that the outcome depends on how many uses `value` has.
  virtual void watch_uses(const Value& value) = 0;

  /// Marks the node if the rewrite is committed.
  virtual void mark(Node& node, std::string_view label) = 0;

  /// Builds anew the matched nodes between `from` and `fragment`, on `to`.
  virtual Term substitute(Value& fragment, Value& from, const Term& to) = 0;

 protected:
  ~FunctionContext() = default;
};

using Arguments = std::span<const Term>;

/// A function or an operator of the rule language. It throws an `Error` for an argument of the wrong kind.
struct BuiltinFunction {
  std::string_view name;
  size_t min_arguments;
  size_t max_arguments;
  Term (*call)(Arguments, FunctionContext&);

  /// Otherwise an unknown argument makes the result unknown without a call.
  bool sees_unknown = false;
};

/// A function of the program that uses the library. Its `call` is null.
struct HostFunction : BuiltinFunction {
  std::function<Term(Arguments)> body;
};

std::span<const BuiltinFunction> number_functions();
std::span<const BuiltinFunction> list_functions();
std::span<const BuiltinFunction> graph_functions();

const BuiltinFunction* find_function(std::string_view name);
std::vector<std::string_view> function_names();

}  // namespace regraft
