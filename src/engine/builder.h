#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "engine/folder.h"
#include "engine/worklist.h"
#include "lang/rule.h"

namespace regraft {

/// A node that a pattern matched, and the call that named its attributes, if there was one.
struct MatchedNode {
  Node* node;
  const Pattern* call;
};

/// The matched nodes, each once, in the graph's order.
std::vector<Node*> distinct_nodes(std::span<const MatchedNode> matched);

/// Makes the detached nodes and constants of one attempt to apply a rule. The graph does not change.
class Builder final : public FunctionContext {
 public:
  struct Mark {
    Node* node;
    std::string_view label;
  };

  /// `worklist` is null where nothing will be rewritten.
  Builder(const Folder& folder, Worklist* worklist) : folder_(folder), worklist_(worklist) {}

  /// Forgets the last attempt. `matched` must stay valid during this one.
  void begin(const Rule& rule, Node& root, const std::vector<MatchedNode>& matched);
  void forget_effects();

  /// The results of a new node, which are constants if all its operands are. Empty if it cannot be
  /// built; `failure` then says why. `callee` picks among the functions that `op` stands for.
  std::vector<Value*> build(const Op& op, std::span<const Term> operands, Term::Attributes attributes,
                            size_t result_count, const Function* callee = nullptr);

  /// A value, or a literal as a constant of `dtype`. Null if that cannot hold it, or the root cannot see the value.
  Value* to_value(const Term& term, DType dtype);

  /// Keeps the first reason of an attempt.
  void fail_with(std::string reason);
  const std::string& failure() const { return failure_; }

  std::span<const Mark> marks() const { return marks_; }

  /// Whether `substitute` made the node, with all the attributes of another.
  bool is_copy(const Node& node) const;

  Graph& graph() const override { return root_->graph(); }
  void watch_uses(const Value& value) override;
  void mark(Node& node, std::string_view label) override;
  Term substitute(Value& fragment, Value& from, const Term& to) override;

 private:
  std::vector<Value*> finish(Node& node, Folder::Care care);

  /// The constant that the same fold of a shared weight gave before, so that its users go on sharing. Else `folded`.
  Value* shared_fold(const Node& node, Value& folded);

  const Folder& folder_;
  Worklist* worklist_;
  const Rule* rule_ = nullptr;
  Node* root_ = nullptr;
  const std::vector<MatchedNode>* matched_ = nullptr;
  std::vector<Mark> marks_;
  std::vector<const Node*> copies_;
  std::string failure_;

  /// The last deferred fold of each weight.
  std::map<const Value*, std::pair<const Node*, Value*>> last_folds_;
};

}  // namespace regraft
