#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "lang/rule_set.h"
#include "lang/syntax.h"

namespace regraft {

/// One rule file: its text, its syntax, and the storage of what was compiled from it.
struct Module {
  /// A `pattern` or a `def`, and the module in whose scope its names resolve.
  struct Named {
    const Declaration* declaration;
    Module* module;
  };

  explicit Module(Source text) : source(std::move(text)) {}

  Source source;

  /// The pack's name or the file's real path.
  std::string key;
  std::string dialect;
  bool is_complete = false;
  std::vector<Declaration> declarations;

  /// Where its rules, and its patterns and definitions, are declared.
  std::map<std::string_view, Span> rule_names;
  std::map<std::string_view, Span> own_names;

  /// Its own and the imported ones.
  std::map<std::string_view, Named> named;
  RuleSet::Contents contents;

  /// Null for a shipped pack.
  const std::deque<HostFunction>* host_functions = nullptr;

  std::deque<Rule> rules;
  std::deque<Pattern> patterns;
  std::map<const Declaration*, Definition> definitions;

  /// The patterns and definitions that are being compiled, to refuse recursion.
  std::vector<const Declaration*> open;
};

}  // namespace regraft
