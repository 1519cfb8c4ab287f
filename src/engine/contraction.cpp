// Vertices are taken in order, and each tries to merge with the groups that it reads, the latest first. A merge is
// barred by another path between the two. In this order such a path always holds another colour, so it stays for good
// and one pass is enough.
//
// Three things keep the search for that path short. It stays between the two groups in a topological order, which each
// merge repairs. It goes from both ends in step, and so costs as much as the smaller side. And it ends as soon as it
// meets a path that is known to lead to the vertex.
#include "engine/contraction.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace regraft {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

/// A list whose items compare in constant time. An insertion relabels O(log n) of them, amortized (Dietz and Sleator).
class Order {
 public:
  explicit Order(uint32_t size) : items_(size + 1), head_(size) { items_[head_] = {0, head_, head_}; }

  uint64_t label(uint32_t item) const { return items_[item].label - items_[head_].label; }
  uint32_t previous(uint32_t item) const { return items_[item].previous; }
  void append(uint32_t item) { insert_after(previous(head_), item); }

  void remove(uint32_t item) {
    items_[items_[item].previous].next = items_[item].next;
    items_[items_[item].next].previous = items_[item].previous;
  }

  void insert_after(uint32_t position, uint32_t item) {
    const uint64_t base = items_[position].label;
    const auto distance = [&](uint32_t other) { return other == position ? UINT64_MAX : items_[other].label - base; };
    uint64_t count = 1;
    uint32_t end = items_[position].next;
    for (; end != position && distance(end) <= count * count; ++count) end = items_[end].next;
    const uint64_t step = distance(end) / count;
    uint64_t label = base;
    for (uint32_t other = items_[position].next; other != end; other = items_[other].next)
      items_[other].label = label += step;

    const uint32_t next = items_[position].next;
    items_[item] = {base + std::min(distance(next) / 2, kWidestStep), position, next};
    items_[position].next = items_[next].previous = item;
  }

 private:
  /// Leaves room for all the items that may yet be appended.
  static constexpr uint64_t kWidestStep = uint64_t{1} << 31U;

  struct Item {
    uint64_t label;
    uint32_t previous;
    uint32_t next;
  };

  /// A ring, whose labels wrap around.
  std::vector<Item> items_;
  uint32_t head_;
};

/// For each vertex, one path to it: that with the most changes of colour, and then the longest. They form a forest.
class KnownPaths {
 public:
  explicit KnownPaths(const Dag& dag) : vertices_(dag.colours.size()) {
    const auto size = static_cast<uint32_t>(dag.colours.size());
    std::vector<uint64_t> weights(size);
    std::vector<uint32_t> parents(size, kNone);
    for (uint32_t vertex = 0; vertex < size; ++vertex) {
      for (const uint32_t source : dag.sources_of(vertex)) {
        const bool changes = dag.colours[source] != dag.colours[vertex];
        const uint64_t weight = weights[source] + 1 + (changes ? uint64_t{1} << 32U : 0);
        if (weight <= weights[vertex]) continue;
        weights[vertex] = weight;
        parents[vertex] = source;
        vertices_[vertex].last_foreign = changes ? source : vertices_[source].last_foreign;
      }
    }
    for (uint32_t vertex = size; vertex-- > 0;) {
      if (parents[vertex] != kNone) vertices_[parents[vertex]].size += vertices_[vertex].size;
    }
    std::vector<uint32_t> next_free(size);
    uint32_t next_tree = 0;
    for (uint32_t vertex = 0; vertex < size; ++vertex) {
      uint32_t& free = parents[vertex] != kNone ? next_free[parents[vertex]] : next_tree;
      vertices_[vertex].first = free;
      free += vertices_[vertex].size;
      next_free[vertex] = vertices_[vertex].first + 1;
    }
  }

  /// Whether `from` lies on the path to `to`, at or before a vertex of another colour than that of `to`.
  bool leads_through_foreign(uint32_t from, uint32_t to) const {
    const uint32_t foreign = vertices_[to].last_foreign;
    return foreign != kNone && vertices_[foreign].first - vertices_[from].first < vertices_[from].size;
  }

 private:
  /// A subtree has the numbers from `first` on, in preorder.
  struct Vertex {
    uint32_t first = 0;
    uint32_t size = 1;
    uint32_t last_foreign = kNone;
  };
  std::vector<Vertex> vertices_;
};

class Contraction {
 public:
  explicit Contraction(const Dag& dag)
      : dag_(dag),
        paths_(dag),
        order_(static_cast<uint32_t>(dag.colours.size())),
        leaders_(dag.colours.size()),
        groups_(dag.colours.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
  }

  std::vector<uint32_t> run() {
    for (uint32_t vertex = 0; vertex < leaders_.size(); ++vertex) add(vertex);
    for (uint32_t vertex = 0; vertex < leaders_.size(); ++vertex) leaders_[vertex] = leader(vertex);
    return std::move(leaders_);
  }

 private:
  enum Direction : uint8_t { kForward, kBackward };

  struct Group {
    /// The vertices at the far ends of its edges. Those within the group are dropped when a search meets them.
    std::vector<uint32_t> edges[2];

    /// The last search that reached it.
    uint64_t seen[2] = {};
  };

  /// A breadth-first search that takes one edge at a time, and the newest edges of a group first.
  struct Search {
    Direction direction;
    std::vector<uint32_t> reached = {};
    size_t current = 0;
    size_t edges_left = 0;
  };

  enum class Step : uint8_t { kGoesOn, kFoundPath, kExhausted };

  uint32_t leader(uint32_t vertex) {
    while (leaders_[vertex] != vertex) vertex = leaders_[vertex] = leaders_[leaders_[vertex]];
    return vertex;
  }

  void add(uint32_t vertex) {
    order_.append(vertex);
    candidates_.clear();
    for (const uint32_t source : dag_.sources_of(vertex)) {
      groups_[leader(source)].edges[kForward].push_back(vertex);
      groups_[vertex].edges[kBackward].push_back(source);
      if (dag_.colours[vertex] != Dag::kNoColour && dag_.colours[source] == dag_.colours[vertex] &&
          !paths_.leads_through_foreign(source, vertex)) {
        candidates_.push_back(leader(source));
      }
    }
    sort_by_order(candidates_);
    candidates_.erase(std::unique(candidates_.begin(), candidates_.end()), candidates_.end());
    for (size_t i = candidates_.size(); i-- > 0;) try_to_merge(candidates_[i], vertex);
  }

  void sort_by_order(std::span<uint32_t> groups) const {
    std::ranges::sort(groups, {}, [this](uint32_t group) { return order_.label(group); });
  }

  void try_to_merge(uint32_t from, uint32_t vertex) {
    const uint32_t to = leader(vertex);
    ++search_number_;
    start(searches_[kForward], from);
    start(searches_[kBackward], to);
    while (true) {
      for (Search& search : searches_) {
        const Step step = advance(search, from, to, vertex);
        if (step == Step::kExhausted) merge(search, from, to);
        if (step != Step::kGoesOn) return;
      }
    }
  }

  void start(Search& search, uint32_t group) {
    search.reached.assign(1, group);
    search.current = 0;
    search.edges_left = groups_[group].edges[search.direction].size();
    groups_[group].seen[search.direction] = search_number_;
  }

  Step advance(Search& search, uint32_t from, uint32_t to, uint32_t vertex) {
    const Direction direction = search.direction;
    while (search.edges_left == 0) {
      if (++search.current == search.reached.size()) return Step::kExhausted;
      search.edges_left = groups_[search.reached[search.current]].edges[direction].size();
    }
    const uint32_t group = search.reached[search.current];
    std::vector<uint32_t>& edges = groups_[group].edges[direction];
    const uint32_t end = edges[--search.edges_left];
    const uint32_t next = leader(end);
    if (next == group) {
      edges[search.edges_left] = edges.back();
      edges.pop_back();
      return Step::kGoesOn;
    }
    if (search.current == 0 && (next == from || next == to)) return Step::kGoesOn;
    if (groups_[next].seen[1 - direction] == search_number_ ||
        (direction == kForward && paths_.leads_through_foreign(end, vertex))) {
      return Step::kFoundPath;
    }
    const bool lies_between = order_.label(from) < order_.label(next) && order_.label(next) < order_.label(to);
    if (lies_between && std::exchange(groups_[next].seen[direction], search_number_) != search_number_)
      search.reached.push_back(next);
    return Step::kGoesOn;
  }

  /// The groups that the finished search reached move past the other end, whose place the merged group takes.
  void merge(Search& finished, uint32_t from, uint32_t to) {
    const std::span<uint32_t> moved = std::span(finished.reached).subspan(1);
    sort_by_order(moved);
    for (const uint32_t group : finished.reached) order_.remove(group);
    const uint32_t kept = finished.direction == kForward ? to : from;
    uint32_t position = finished.direction == kForward ? to : order_.previous(from);
    for (const uint32_t group : moved) order_.insert_after(std::exchange(position, group), group);

    const uint32_t gone = finished.reached[0];
    leaders_[gone] = kept;
    for (const Direction direction : {kForward, kBackward}) {
      std::vector<uint32_t>& edges = groups_[kept].edges[direction];
      std::vector<uint32_t> more = std::move(groups_[gone].edges[direction]);
      if (more.size() > edges.size()) edges.swap(more);
      edges.insert(edges.end(), more.begin(), more.end());
    }
  }

  const Dag& dag_;
  KnownPaths paths_;
  Order order_;
  std::vector<uint32_t> leaders_;
  std::vector<Group> groups_;
  std::vector<uint32_t> candidates_;
  Search searches_[2] = {{kForward}, {kBackward}};
  uint64_t search_number_ = 0;
};

}  // namespace

std::vector<uint32_t> contract(const Dag& dag) { return Contraction(dag).run(); }

}  // namespace regraft
