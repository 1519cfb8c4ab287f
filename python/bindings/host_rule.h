#pragma once

#include <deque>
#include <memory>

#include "bindings.h"
#include "lang/rule_set.h"

namespace regraft::python {

/// A rule without results, put together part by part or compiled from a text, with all that it points into.
class HostRule {
 public:
  /// `origin` says where it was written, for messages.
  HostRule(const std::string& name, nb::handle tags, const std::string& origin);

  /// Compiles patterns and conditions in the rule language.
  void compile(const std::string& dialect, const std::string& text);

  /// Returns the number of the new part. `detail` is its slot, operator, index or test, as its kind requires.
  size_t add(const std::string& kind, const std::string& text, nb::handle detail);

  /// Parts are linked once they exist, so that they may form cycles.
  void link(size_t part, const nb::list& children);
  void finish(size_t root, size_t slot_count);

  const Rule& rule() const { return rule_; }

 private:
  Location locate(const std::string& origin, const std::string& text);

  std::string origin_;
  std::deque<Source> sources_;
  std::deque<Pattern> parts_;
  std::shared_ptr<RuleSet> compiled_;
  Rule rule_;
};

}  // namespace regraft::python
