#pragma once

#include <string>
#include <vector>

#include "engine/rewriter.h"
#include "lang/rule_set.h"

namespace regraft {

/// The maker's compiler for a shipped target, which makes the file that is deployed.
struct TargetCompiler {
  std::string_view target;
  std::string_view dialect;
  std::string_view name;

  /// Packs: composites for what the compiler takes, and rules that turn what it does not take into that.
  std::string_view composites;
  std::string_view rescues;
};

/// Null if the target has none.
const TargetCompiler* compiler_of(std::string_view target);

/// The rules of the target, or for its compiler, that are tagged `rescue`. Throws an `Error` if there are none for a
/// model of `dialect`.
std::vector<const Rule*> rescues_for(RuleSet& set, const std::string& target, std::string_view dialect);

/// Fixes the open sizes of the inputs as the target's compiler will, with a warning, since callers may notice.
void prepare_for_rescues(Model& model);

/// What one rescue adds to a run of the model. It may be negative.
struct AddedWork {
  std::string_view rule;
  const Node* node;

  /// Multiply-accumulates of convolutions, and the elements that pools read.
  int64_t macs;

  /// Of results that are more than a view.
  int64_t bytes;
};

std::vector<AddedWork> added_work(const RewriteReport& report);

}  // namespace regraft
