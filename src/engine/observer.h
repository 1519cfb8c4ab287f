#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "engine/editor.h"

namespace regraft {

struct Rule;

/// A rewrite that is about to happen: the old nodes are still whole, and the new ones are built.
struct Change {
  std::string_view name;

  /// Null for a rewrite that no rule describes.
  const Rule* rule;
  std::span<Node* const> old_nodes;

  /// What computes the replacements beside the old nodes, their bodies, and nodes that are still detached.
  std::span<Node* const> new_nodes;

  /// Not empty.
  std::span<const Editor::Replacement> replacements;

  const Graph& graph() const { return replacements[0].old->graph(); }
};

/// For as long as it lives, hears of each change that its thread makes to any model, scratch copies included.
/// Observers do not nest.
class ChangeObserver {
 public:
  /// `listener` may throw, which leaves the model as it was before that change.
  explicit ChangeObserver(FunctionRef<void(const Change&)> listener);
  ChangeObserver(const ChangeObserver&) = delete;
  ChangeObserver& operator=(const ChangeObserver&) = delete;
  ~ChangeObserver();

 private:
  friend void announce(const Change& change);

  FunctionRef<void(const Change&)> listener_;
};

bool is_observed();

/// Whatever replaces a computed value calls this first, so that `--check` can tell which rewrite was wrong.
void announce(const Change& change);

/// The same for a rewrite without a rule, which replaces each of `olds` by its counterpart in `news`.
void announce(std::string_view name, std::span<Node* const> old_nodes, std::span<Node* const> new_nodes,
              std::span<Value* const> olds, std::span<Value* const> news);

}  // namespace regraft
