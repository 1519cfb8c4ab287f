#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace regraft {

/// The nodes that must be looked at again. They are visited in sweeps along the graph's order, so a
/// node comes after what it reads, and new nodes come right after the one that they replace.
class Worklist {
 public:
  /// What the rewriter remembers of a node.
  struct State {
    /// How many rewrites lie between this node and one of the original graph.
    uint32_t generation = 0;

    /// 0 if nothing is to be done; 1 to visit it; each further step takes in one more level of users.
    uint16_t reach = 0;
    bool is_inferred = false;

    /// Something is known of its operands now that its inference did not see.
    bool is_stale = false;

    /// A change has reached it since `start`.
    bool is_disturbed = false;

    /// Whoever infers the node sets this, so that a sweep need not look at its attributes.
    bool has_bodies = false;
  };

  /// The reference holds until the next call.
  State& operator[](const Node& node);

  /// Queues every node of `graph`. From now on a change reaches `depth` levels of users.
  void start(const Graph& graph, int depth);

  void touch(const Node& node, bool is_stale = false);
  void touch_users(const Value& value, bool is_stale);

  /// Takes the node out of the queue, and returns the reach that it had.
  uint16_t take(const Node& node);

  /// Queues `node` when the uses of `value` next change.
  void watch_uses(const Value& value, const Node& node);
  void uses_changed(const Value& value);

  /// Visits the queued nodes of `graph` and its bodies once. Returns whether there were any.
  bool sweep(const Graph& graph, FunctionRef<void(Node&)> visit);

 private:
  void queue(const Node& node, uint16_t reach);

  std::vector<State> states_;
  std::vector<std::vector<const Node*>> watchers_;
  size_t queued_ = 0;
  uint16_t depth_ = 1;
};

}  // namespace regraft
