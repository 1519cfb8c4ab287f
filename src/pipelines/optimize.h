#pragma once

#include <string>
#include <vector>

#include "engine/rewriter.h"
#include "lang/rule_set.h"

namespace regraft {

/// Which rules to run.
struct RuleChoice {
  /// Rule files and shipped packs.
  std::vector<std::string> files;

  /// Rules that are loaded already. They follow those of `files`.
  std::vector<const Rule*> rules;

  /// If there are any, only the rules that one of these names, tags or packs picks.
  std::vector<std::string> only;
  std::vector<std::string> skip;

  /// For `optimize`: a shipped target or a rule file, whose rescues run last.
  std::string target;
};

/// Among the stages of an empty choice, the last in which all rules with one root run.
inline constexpr int kFoldingStage = 1;

/// The stages of `optimize` for a model of `dialect`: the chosen rules first, then the shipped ones.
/// The rules go into `set`. Throws an `Error` for a name that picks nothing.
std::vector<Stage> optimize_stages(RuleSet& set, std::string_view dialect, const RuleChoice& choice);

/// One stage with the chosen rules alone.
std::vector<Stage> rewrite_stages(RuleSet& set, const RuleChoice& choice);

/// The rules of the choice that it does not skip, abstract ones too.
std::vector<const Rule*> unskipped_rules(RuleSet& set, const RuleChoice& choice);

/// Whether `optimize` runs this pack unasked.
bool is_default_pack(std::string_view pack);

/// Runs `optimize_stages` on the model, and has it saved with its inferred types.
RewriteReport optimize(Model& model, std::span<const Stage> stages, const RewriteOptions& options);

}  // namespace regraft
