#pragma once

#include <span>

#include "lang/scope.h"

// From syntax to rules. Every mistake is an `Error` with a caret.

namespace regraft {

/// Binds the pattern's names in `scope`, and keeps its parts in the scope's module.
const Pattern& compile_pattern(const Syntax& syntax, Scope& scope);

Expression compile_expression(const Syntax& syntax, Scope& scope);
std::vector<Clause> compile_clauses(std::span<const Syntax> clauses, Scope& scope);

/// Compiled on first use. `user` and `use` tell where that is.
const Definition& compile_definition(const Module::Named& named, const Scope& user, const Syntax& use);

}  // namespace regraft
