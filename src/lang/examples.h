#pragma once

#include <string>
#include <vector>

#include "support/source.h"

namespace regraft {

struct Examples {
  /// That of their rule file; empty if it names none.
  std::string dialect;

  /// Each is a model in the text form.
  std::vector<Span> graphs;
};

/// The `example`s of the rule whose name stands at `rule_name`. Loading keeps nothing of them, so this parses the
/// file, which must have loaded, again.
Examples examples_of(const Source& source, Span rule_name);

}  // namespace regraft
