#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/folder.h"
#include "ir/model.h"
#include "lang/rule.h"

namespace regraft {

/// The engine's own rewrites, by the names under which they are counted and can be skipped.
namespace builtin {
inline constexpr std::string_view kFoldConstants = "fold_constants";
inline constexpr std::string_view kMergeDuplicates = "merge_duplicates";
inline constexpr std::string_view kInlineBranches = "inline_branches";
inline constexpr std::string_view kRemoveDead = "remove_dead";
inline constexpr std::string_view kAll[] = {kFoldConstants, kMergeDuplicates, kInlineBranches, kRemoveDead};
}  // namespace builtin

/// Rules that run together to a fixed point. At a node, the first that applies wins.
struct Stage {
  std::vector<const Rule*> rules;
  bool folds_constants = false;
  bool merges_duplicates = false;
  bool inlines_branches = false;

  /// Removes all dead nodes and constants, and not only those that a rewrite leaves.
  bool removes_dead = false;
};

class Builder;
struct Match;

struct RewriteOptions {
  /// Treats every rule as `[once]`, and rewrites each node once at most.
  bool once = false;
  uint64_t fold_limit = Folder::kDefaultLimit;

  /// Gives the replacement for a match of a rule that has no `results`, or nothing to decline it.
  std::function<std::vector<Term>(Match&, Builder&)> replacer = nullptr;
};

struct JournalEntry {
  std::string_view name;

  /// Null for one of the engine's own rewrites.
  const Rule* rule;
  Node* root;
  std::vector<Node*> old_nodes;
  std::vector<Node*> new_nodes;
};

/// A rule that matched, and that the engine did not let rewrite.
struct Decline {
  const Rule* rule;
  const Node* node;
  std::string reason;
  bool is_mistake;

  /// A diagnostic at the rule, ready to show.
  std::string warning() const;
};

struct RewriteReport {
  std::vector<JournalEntry> journal;

  /// For each rule, its first mistake or else its first decline.
  std::map<std::string_view, Decline> declines;

  /// Nodes of constants alone that stayed, by id.
  std::map<uint32_t, std::pair<const Node*, Folder::Outcome>> unfolded;

  /// Nodes that can never run, by id, and why.
  std::map<uint32_t, std::pair<const Node*, std::string>> invalid;

  /// How often each rule was applied.
  std::map<std::string_view, int64_t> counts() const;

  /// A warning for each other rule that brought back an operator which one of `given` had replaced.
  std::set<std::string> undoings(std::span<const Rule* const> given) const;
};

/// Runs the stages in order on all graphs of the model, which it leaves sorted and inferred.
///
/// Each rewrite is atomic, so the model is whole even if this throws: an `Error` for a mistake in a
/// rule, or for rules that never stop. The same model and stages always give the same result.
RewriteReport rewrite(Model& model, std::span<const Stage> stages, const RewriteOptions& options = {});

}  // namespace regraft
