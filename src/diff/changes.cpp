#include "diff/changes.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "ir/inference.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::diff {
namespace {

constexpr size_t kMostOperatorsNamed = 6;

std::vector<std::string> differing_details(const Vertex& a, const Vertex& b) {
  std::vector<Detail> odd;
  std::ranges::set_symmetric_difference(
      a.details, b.details, std::back_inserter(odd), {}, [](const Detail& d) { return std::tie(d.key, d.hash); },
      [](const Detail& d) { return std::tie(d.key, d.hash); });
  std::vector<std::string> keys;
  for (Detail& detail : odd) {
    if (keys.empty() || keys.back() != detail.key) keys.push_back(std::move(detail.key));
  }
  return keys;
}

/// As in "Div, Erf, 2 Mul".
std::string list_operators(const FlatGraph& graph, std::span<const Index> vertices) {
  std::vector<std::pair<std::string_view, int>> counts;
  for (const Index i : vertices) {
    const auto found = std::ranges::find(counts, graph[i].op, &decltype(counts)::value_type::first);
    ++(found != counts.end() ? *found : counts.emplace_back(graph[i].op, 0)).second;
  }
  size_t others = 0;
  if (counts.size() > kMostOperatorsNamed) {
    std::ranges::stable_sort(counts, std::greater(), &decltype(counts)::value_type::second);
    for (; counts.size() >= kMostOperatorsNamed; counts.pop_back()) others += counts.back().second;
  }
  std::string list;
  for (const auto& [op, count] : counts)
    add_item(list, printable(count > 1 ? fmt::format("{} {}", count, op) : std::string(op)));
  if (others > 0) list += fmt::format(" and {} more", others);
  return list.empty() ? "nothing" : list;
}

std::string summarize(const Changes& changes, const ChangedRegion& region) {
  const auto& [old_ones, new_ones] = region.vertices;
  const std::string before = list_operators(changes.graphs[0], old_ones);
  const auto is_paired = [&changes](Index i) { return changes.partners[0][i] != kNone; };
  if (old_ones.size() != new_ones.size() || !std::ranges::all_of(old_ones, is_paired))
    return fmt::format("{} -> {}", before, list_operators(changes.graphs[1], new_ones));
  std::vector<std::string_view> keys;
  for (const Index i : old_ones) keys.insert(keys.end(), changes.differences[i].begin(), changes.differences[i].end());
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  std::string list;
  for (size_t i = 0; i < std::min(keys.size(), kMostOperatorsNamed); ++i) add_item(list, printable(keys[i]));
  return fmt::format("{}: {}{}", before, list, keys.size() > kMostOperatorsNamed ? ", ..." : "");
}

/// Groups the changed vertices. It numbers those of the second graph after those of the first.
class RegionFinder {
 public:
  explicit RegionFinder(Changes& changes)
      : changes_(changes), parents_(changes.graphs[0].size() + changes.graphs[1].size()), sizes_(parents_.size(), 1) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void run() {
    changes_.differences.resize(graph(0).size());
    for_each_pair([&](Index a, Index b) { compare(a, b); });
    // The two sides of a change first, so that a cut does not part them.
    for_each_pair([&](Index a, Index b) { merge({0, a}, {1, b}); });
    for (const auto& [a, b] : stand_ins_) merge({0, a}, {1, b});
    merge_by_result_names();
    // Both graphs advance together for the same reason, and a cut falls where a value is shared if it can.
    const std::vector<Place> changed = changed_in_order();
    for (const bool shared : {false, true}) {
      for (const Place& place : changed) {
        for (const Edge& edge : graph(place.side)[place.vertex].operands) {
          if ((graph(place.side)[edge.vertex].users.size() > 1) == shared) merge(place, {place.side, edge.vertex});
        }
      }
    }
    std::vector<Index> region_of(parents_.size(), kNone);
    for (const Place& place : changed) {
      Index& region = region_of[root(place)];
      if (region == kNone) {
        region = static_cast<Index>(changes_.regions.size());
        changes_.regions.emplace_back();
      }
      changes_.regions[region].vertices[place.side].push_back(place.vertex);
    }
  }

 private:
  struct Place {
    int side;
    Index vertex;
  };

  const FlatGraph& graph(int side) const { return changes_.graphs[side]; }
  Index partner(Place place) const { return changes_.partners[place.side][place.vertex]; }

  bool is_changed(Place place) const {
    return partner(place) == kNone || !changes_.differences[place.side == 0 ? place.vertex : partner(place)].empty();
  }

  void for_each_pair(FunctionRef<void(Index, Index)> visit) const {
    for (Index a = 0; a < graph(0).size(); ++a) {
      if (partner({0, a}) != kNone) visit(a, partner({0, a}));
    }
  }

  void compare(Index a, Index b) {
    const std::vector<Edge>& old_edges = graph(0)[a].operands;
    const std::vector<Edge>& new_edges = graph(1)[b].operands;
    std::vector<std::string>& keys = changes_.differences[a] = differing_details(graph(0)[a], graph(1)[b]);
    const bool same_slots = std::ranges::equal(old_edges, new_edges, {}, &Edge::slot, &Edge::slot);
    bool is_rewired = !same_slots && keys.empty();
    for (size_t i = 0; same_slots && i < old_edges.size(); ++i) {
      const Index was = old_edges[i].vertex;
      const Index is = new_edges[i].vertex;
      if (partner({0, was}) == is && old_edges[i].result == new_edges[i].result) continue;
      is_rewired |= partner({0, was}) != kNone && partner({1, is}) != kNone;
      stand_ins_.emplace_back(was, is);
    }
    if (is_rewired) keys.emplace_back("operands");
  }

  /// A rewrite or a conversion leaves a value its name, or names it as in "old/Conv".
  void merge_by_result_names() {
    std::unordered_map<std::string_view, Index> producers;
    for (Index a = 0; a < graph(0).size(); ++a) {
      for (const std::string_view name : graph(0)[a].results) {
        if (partner({0, a}) == kNone && !name.empty()) producers.emplace(name, a);
      }
    }
    for (Index b = 0; b < graph(1).size(); ++b) {
      for (const std::string_view name : graph(1)[b].results) {
        auto found = producers.find(name);
        if (found == producers.end()) found = producers.find(name.substr(0, name.rfind('/')));
        if (found != producers.end() && partner({1, b}) == kNone) merge({0, found->second}, {1, b});
      }
    }
  }

  std::vector<Place> changed_in_order() const {
    std::vector<Place> places;
    for (const int side : {0, 1}) {
      for (Index i = 0; i < graph(side).size(); ++i) {
        if (is_changed({side, i})) places.push_back({side, i});
      }
    }
    std::ranges::stable_sort(places, {}, [&](Place place) { return place.vertex * graph(1 - place.side).size(); });
    return places;
  }

  size_t root(Place place) {
    size_t at = place.vertex + (place.side == 0 ? 0 : graph(0).size());
    while (parents_[at] != at) at = parents_[at] = parents_[parents_[at]];
    return at;
  }

  void merge(Place a, Place b) {
    if (!is_changed(a) || !is_changed(b)) return;
    const size_t kept = root(a);
    const size_t other = root(b);
    if (kept == other || sizes_[kept] + sizes_[other] > Changes::kLargestRegion) return;
    parents_[other] = kept;
    sizes_[kept] += sizes_[other];
  }

  Changes& changes_;
  std::vector<size_t> parents_;
  std::vector<size_t> sizes_;

  /// Producers that are no partners, although partners read them in the same slot.
  std::vector<std::pair<Index, Index>> stand_ins_;
};

}  // namespace

Changes find_changes(Model& before, Model& after) {
  for (const Model* model : {&before, &after}) {
    try {
      for (Graph* graph : model->outermost_graphs()) graph->sort();
    } catch (const Error& error) {
      fail("{}: {}", printable(model->path), error.what());
    }
    infer(model->graph());
  }
  Changes changes{.graphs = {flatten(before), flatten(after)}};
  changes.partners = pair_vertices(changes.graphs);
  RegionFinder(changes).run();
  for (ChangedRegion& region : changes.regions) region.summary = summarize(changes, region);
  return changes;
}

}  // namespace regraft::diff
