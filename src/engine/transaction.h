#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/editor.h"
#include "engine/matcher.h"

namespace regraft {

/// One rewrite: built detached, validated, and only then committed.
class Transaction {
 public:
  struct Refusal {
    std::string reason;

    /// The rule is at fault, and its author should hear of it.
    bool is_mistake = false;
  };

  /// `results` are the values of the rule's right side.
  Transaction(const Match& match, std::span<const Term> results, Builder& builder, const Folder& folder);

  /// Why the rewrite must not happen, if so.
  const std::optional<Refusal>& refusal() const { return refusal_; }

  /// Requires that there is no refusal.
  void commit(Editor& editor, Worklist& worklist);

  const std::vector<Node*>& old_nodes() const { return old_nodes_; }
  const std::vector<Node*>& new_nodes() const { return new_nodes_; }
  const std::vector<Value*>& new_constants() const { return new_constants_; }

 private:
  using Check = std::optional<Refusal>;

  Check pair_results(std::span<const Term> results);
  void collect_new_nodes();
  Check check_change() const;
  Check check_types();
  Check check_outside_uses() const;
  Check check_attributes() const;
  Check check_growth() const;
  Check find_position();
  void name_new_nodes();

  bool is_replaced(const Value* value) const;
  bool goes(const Node* node) const;

  const Match& match_;
  Builder& builder_;
  const Folder& folder_;
  std::vector<Editor::Replacement> replacements_;
  std::vector<Node*> old_nodes_;

  /// Each after those that it reads.
  std::vector<Node*> new_nodes_;
  std::vector<Value*> new_constants_;

  /// The matched nodes that the replacement does not read, sorted by address.
  std::vector<const Node*> going_;

  /// Where the new nodes go, and the nodes that must move in front of them.
  Node* position_ = nullptr;
  std::vector<Node*> hoisted_;
  Check refusal_;
};

}  // namespace regraft
