#include "diff/pairing.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "support/hash.h"

namespace regraft::diff {
namespace {

/// Each round can pair what the pairs of the last one tell apart.
constexpr int kRoundsByPlace = 3;

/// What two vertices must share: `Vertex::signature`, or only `Vertex::kind`.
using Likeness = uint64_t Vertex::*;

struct Candidate {
  uint64_t key;
  int side;
  Index vertex;
};

enum class Ties : uint8_t {
  kLeave,    ///< A key pairs only if each side has it once.
  kIfEven,   ///< Or as often as the other, and then they pair in their order.
  kInOrder,  ///< As many pair as can.
};

class Pairer {
 public:
  explicit Pairer(const Both<FlatGraph>& graphs)
      : graphs_(graphs), partners_{std::vector(graphs[0].size(), kNone), std::vector(graphs[1].size(), kNone)} {}

  /// From the surest evidence to the weakest.
  Partners run() && {
    const Likeness same = &Vertex::signature;
    const Likeness similar = &Vertex::kind;
    pair_interface(kInput);
    pair_interface(kOutput);
    spread(same);
    pair_by_ancestry(Ties::kLeave);
    pair_by([&](int side, Index i) { return at(side, i).signature; }, Ties::kLeave);
    pair_by_names(same);
    pair_by_ancestry(Ties::kIfEven);
    pair_by_names(similar);
    for (int round = 0; round < kRoundsByPlace; ++round) pair_by_place(same);
    pair_by_ancestry(Ties::kInOrder);
    spread_to_ = 0;
    spread(similar);
    pair_by_place(similar);
    return std::move(partners_);
  }

 private:
  const Vertex& at(int side, Index vertex) const { return graphs_[side][vertex]; }
  bool is_free(int side, Index vertex) const {
    return partners_[side][vertex] == kNone && !at(side, vertex).is_interface;
  }

  /// The same number for both partners, and higher for a later pair; 0 for a vertex that has none.
  uint64_t pair_number(int side, Index vertex) const {
    const Index partner = partners_[side][vertex];
    return partner == kNone ? 0 : uint64_t{side == 0 ? vertex : partner} + 1;
  }

  void join(Index a, Index b) {
    if (partners_[0][a] != kNone || partners_[1][b] != kNone || at(0, a).kind != at(1, b).kind) return;
    partners_[0][a] = b;
    partners_[1][b] = a;
    pairs_.push_back(a);
  }

  void join_equal_keys(std::vector<Candidate>& candidates, Ties ties) {
    std::ranges::sort(candidates, {}, [](const Candidate& c) { return std::tuple(c.key, c.side, c.vertex); });
    for (auto first = candidates.begin(); first != candidates.end();) {
      const auto end = std::find_if(first, candidates.end(), [&](const Candidate& c) { return c.key != first->key; });
      const auto second = std::find_if(first, end, [](const Candidate& c) { return c.side == 1; });
      const bool is_even = second - first == end - second;
      if (ties == Ties::kInOrder || (is_even && (ties == Ties::kIfEven || end - first == 2))) {
        for (auto a = first, b = second; a != second && b != end; ++a, ++b) join(a->vertex, b->vertex);
      }
      first = end;
    }
  }

  void pair_interface(std::string_view op) {
    Both<std::vector<Index>> vertices;
    Both<std::vector<std::string_view>> names;
    for (const int side : {0, 1}) {
      for (Index i = 0; i < graphs_[side].size(); ++i) {
        if (!at(side, i).is_interface || at(side, i).op != op) continue;
        vertices[side].push_back(i);
        names[side].push_back(at(side, i).name);
      }
    }
    const std::vector<Index> places = pair_names(names[0], names[1]);
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] != kNone) join(vertices[0][i], vertices[1][places[i]]);
    }
  }

  /// Pairs the operands and users of new pairs that are alike and connected alike, and then theirs.
  void spread(Likeness likeness) {
    std::vector<Candidate> candidates;
    for (; spread_to_ < pairs_.size(); ++spread_to_) {
      const Both<Index> pair = {pairs_[spread_to_], partners_[0][pairs_[spread_to_]]};
      for (const auto edges : {&Vertex::operands, &Vertex::users}) {
        candidates.clear();
        for (const int side : {0, 1}) {
          for (const Edge& edge : at(side, pair[side]).*edges) {
            const uint64_t key = hash_word(edge.slot, hash_word(edge.result, at(side, edge.vertex).*likeness));
            if (is_free(side, edge.vertex)) candidates.push_back({key, side, edge.vertex});
          }
        }
        join_equal_keys(candidates, Ties::kLeave);
      }
    }
  }

  /// `key` sees every vertex, in order.
  void pair_by(FunctionRef<uint64_t(int side, Index vertex)> key, Ties ties) {
    std::vector<Candidate> candidates;
    for (const int side : {0, 1}) {
      for (Index i = 0; i < graphs_[side].size(); ++i) {
        const uint64_t its_key = key(side, i);
        if (is_free(side, i)) candidates.push_back({its_key, side, i});
      }
    }
    join_equal_keys(candidates, ties);
    spread(&Vertex::signature);
  }

  Both<std::vector<uint64_t>> table() const {
    return {std::vector<uint64_t>(graphs_[0].size()), std::vector<uint64_t>(graphs_[1].size())};
  }

  /// Vertices that compute the same from paired ones.
  void pair_by_ancestry(Ties ties) {
    auto hashes = table();
    const auto key = [&](int side, Index i) {
      uint64_t hash = at(side, i).signature;
      for (const Edge& edge : at(side, i).operands)
        hash = hash_word(hashes[side][edge.vertex], hash_word(edge.result, hash));
      return hashes[side][i] = partners_[side][i] == kNone ? hash : pair_number(side, i);
    };
    pair_by(key, ties);
  }

  void pair_by_names(Likeness likeness) {
    pair_by([&](int side, Index i) { return hash_text(at(side, i).name, at(side, i).*likeness); }, Ties::kLeave);
    const auto by_result = [&](int side, Index i) {
      const Vertex& vertex = at(side, i);
      return hash_text(vertex.results.empty() ? vertex.name : vertex.results[0], vertex.*likeness);
    };
    pair_by(by_result, Ties::kLeave);
  }

  /// Vertices among changed ones, by the last pair that they depend on and the first that depends on them.
  void pair_by_place(Likeness likeness) {
    auto above = table();
    auto below = table();
    for (const int side : {0, 1}) {
      const auto nearest = [&](const std::vector<uint64_t>& known, Index vertex) {
        return partners_[side][vertex] == kNone ? known[vertex] : pair_number(side, vertex);
      };
      std::ranges::fill(below[side], kNone);
      for (Index i = 0, j = graphs_[side].size(); j-- > 0; ++i) {
        for (const Edge& edge : at(side, i).operands)
          above[side][i] = std::max(above[side][i], nearest(above[side], edge.vertex));
        for (const Edge& edge : at(side, j).users)
          below[side][j] = std::min(below[side][j], nearest(below[side], edge.vertex));
      }
    }
    const auto key = [&](int side, Index i) {
      return hash_word(below[side][i], hash_word(above[side][i], at(side, i).*likeness));
    };
    pair_by(key, Ties::kIfEven);
  }

  const Both<FlatGraph>& graphs_;
  Partners partners_;

  /// The first graph's vertex of each pair, in the order of joining, and how many of them `spread` has seen.
  std::vector<Index> pairs_;
  size_t spread_to_ = 0;
};

}  // namespace

std::vector<Index> pair_names(std::span<const std::string_view> from, std::span<const std::string_view> to) {
  std::multimap<std::string_view, Index> free;
  for (Index i = 0; i < to.size(); ++i) free.emplace(to[i], i);
  std::vector<Index> places(from.size(), kNone);
  for (size_t i = 0; i < from.size(); ++i) {
    if (const auto found = free.lower_bound(from[i]); found != free.end() && found->first == from[i])
      places[i] = free.extract(found).mapped();
  }
  if (from.size() != to.size()) return places;
  std::vector<Index> rest;
  for (const auto& [name, place] : free) rest.push_back(place);
  std::ranges::sort(rest);
  auto next = rest.begin();
  for (Index& place : places) {
    if (place == kNone) place = *next++;
  }
  return places;
}

Partners pair_vertices(const Both<FlatGraph>& graphs) { return Pairer(graphs).run(); }

}  // namespace regraft::diff
