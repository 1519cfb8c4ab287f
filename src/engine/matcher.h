#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/evaluator.h"

namespace regraft {

/// One way in which a rule's patterns and conditions hold.
struct Match {
  const Rule* rule = nullptr;
  std::vector<Value*> roots;

  /// What each of the rule's slots stands for.
  std::vector<Term> frame;

  /// In the order of the pattern. A node that several parts matched is here as often.
  std::vector<MatchedNode> nodes;

  /// The values that `_` and plain names took, in the order of the pattern.
  std::vector<Value*> leaves;
};

/// Finds matches by full backtracking. It never changes the graph.
class Matcher {
 public:
  /// Takes a match and returns true, or returns false to have the search go on.
  using Acceptor = FunctionRef<bool(Match&)>;

  Matcher(Builder& builder, Evaluator& evaluator) : builder_(builder), evaluator_(evaluator) {}

  /// Tries `rule` with `root`, a result of an inferred node, as its first root.
  bool match(const Rule& rule, Value& root, Acceptor accept);

  /// The same with each result of `node` in turn.
  bool match(const Rule& rule, Node& node, Acceptor accept);

  /// The test that failed in the attempt that got furthest.
  struct Miss {
    /// How many nodes that attempt had matched; -1 if nothing has failed.
    int progress = -1;

    /// It was a condition with a reason of its own.
    bool is_stated = false;
    std::string reason;
  };

  /// From now on `match` records into `miss`; null turns that off.
  void explain_into(Miss* miss) {
    miss_ = miss;
    miss_depth_ = 0;
  }

 private:
  using Next = FunctionRef<bool()>;

  struct Checkpoint {
    size_t bindings;
    size_t nodes;
    size_t leaves;
  };

  bool next_root(Next next);
  bool conditions(std::span<const Clause> clauses, Next next);

  /// Each of these tries every way to match, calls `next` for each, and undoes its bindings unless that succeeds.
  bool value(const Pattern& pattern, Value* subject, Next next);
  bool dispatch(const Pattern& pattern, Value* subject, Next next);
  bool bind(Slot slot, const Term& term, const Location& location);
  bool literal(const Pattern& pattern, Value& subject);
  bool enter(const Pattern& pattern, Value& subject);
  bool call(const Pattern& pattern, Value& subject, Next next);
  bool operands(const Node& node, std::span<const Pattern* const> patterns, size_t position, Next next);
  bool variadic(const Node& node, std::span<const Pattern* const> patterns, size_t position, Next next);
  bool permuted(const Node& node, std::span<const Pattern* const> patterns, uint64_t taken, const Pattern* rest,
                Next next);
  bool each(const Pattern& repeated, std::span<Value* const> subjects, Next next);
  bool all(const Pattern& pattern, std::span<Value* const> subjects, Next next);
  bool attributes(const Pattern& pattern, const Node& node);
  bool term(const TermPattern& pattern, const Term& subject, std::string_view what);
  bool typed(const Pattern& pattern, Value& subject);
  bool dominated(const Pattern& pattern, Value& child, Next next);
  bool inside(const Pattern& pattern, Value& result, Next next);
  bool outside(const Pattern& pattern, Value& parameter, Next next);
  bool probe(const Pattern& pattern, Value& subject);
  void count_step();

  Checkpoint checkpoint() const { return {trail_.size(), match_.nodes.size(), match_.leaves.size()}; }
  bool roll_back(Checkpoint checkpoint);

  /// Always false. `reason` runs only when misses are being explained.
  bool miss(FunctionRef<std::string()> reason, bool is_stated = false);
  bool miss(const Pattern& wanted, Value* seen);

  Builder& builder_;
  Evaluator& evaluator_;
  Match match_;
  std::vector<bool> is_bound_;
  std::vector<Slot> trail_;

  /// The rank in which the operand being matched counts its axes, or 0.
  int64_t axis_rank_ = 0;

  /// The calls whose bodies the match is in, the innermost last.
  std::vector<const Node*> calls_;
  int depth_ = 0;
  int64_t steps_ = 0;
  Miss* miss_ = nullptr;
  int miss_depth_ = 0;
};

}  // namespace regraft
