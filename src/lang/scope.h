#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lang/module.h"

namespace regraft {

/// The names that one rule, one definition, or one use of a named pattern can see.
class Scope {
 public:
  /// What a use of a named pattern passes for a parameter.
  struct Argument {
    std::string_view parameter;
    const Syntax* syntax;
    Scope* scope;
  };

  /// Slots come from `frame`, which records their names if this is the outermost scope.
  Scope(Module& module, std::vector<std::string_view>& frame, bool is_outermost = true)
      : module_(module), frame_(frame), is_outermost_(is_outermost) {}

  Module& module() const { return module_; }
  std::vector<std::string_view>& frame() const { return frame_; }
  Location location(const Syntax& syntax) const { return {&module_.source, syntax.span}; }

  /// `kNoSlot` if the name is not bound.
  Slot find(std::string_view name) const;

  /// A new slot, which hides any other of this name.
  Slot add(const Syntax& place, std::string_view name);
  Slot find_or_add(const Syntax& place, std::string_view name);
  void forget_last();

  std::vector<Argument> arguments;
  const Argument* find_argument(std::string_view name) const;

  /// Follows parameters to what their callers wrote, for as long as that is a plain name.
  std::pair<const Syntax*, Scope*> resolve(const Syntax& name);

  /// The named pattern or definition, or null.
  const Module::Named* find_named(std::string_view name, Declaration::Kind kind) const;

  /// Whether `syntax` is written as an operator: capitalized, qualified or quoted.
  static bool names_operator(const Syntax& syntax);
  const Op& resolve_operator(const Syntax& syntax) const;

  /// These fail unless the operator is undescribed or the call suits it.
  void check_attribute(const Op& op, const Syntax& keyword) const;
  void check_operand_count(const Op& op, const Syntax& call, size_t least, size_t most) const;

  std::vector<std::string_view> bound_names() const;

  [[noreturn]] void fail_at(const Syntax& place, std::string_view message, std::string_view help = {}) const {
    module_.source.fail_at(place.span, message, help);
  }

 private:
  Module& module_;
  std::vector<std::string_view>& frame_;
  bool is_outermost_;
  std::vector<std::pair<std::string_view, Slot>> variables_;
};

/// Holds a named pattern or a definition open while it is compiled, and fails if too many are.
class Expansion {
 public:
  Expansion(const Module::Named& named, const Scope& user, const Syntax& use);
  Expansion(const Expansion&) = delete;
  Expansion& operator=(const Expansion&) = delete;
  ~Expansion() { module_.open.pop_back(); }

 private:
  Module& module_;
};

}  // namespace regraft
