#include "cli/diff_report.h"

#include <algorithm>
#include <map>

#include "cli/page_graph.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

using diff::ChangedRegion;
using diff::Changes;
using diff::Index;

constexpr size_t kMostGroupsShown = 20;
constexpr size_t kMostPlacesShown = 2;

/// The last vertex, as the one that the rest of the model reads; in the second model, if it has any.
std::string_view place_of(const Changes& changes, const ChangedRegion& region) {
  const int side = region.vertices[1].empty() ? 0 : 1;
  return changes.graphs[side][region.vertices[side].back()].name;
}

std::string structure_line(const DiffOutcome& outcome) {
  const Changes& changes = outcome.changes;
  if (changes.regions.empty())
    return fmt::format("The structure and the weights are the same: {}",
                       counted(outcome.models[0]->node_count(), "node"));
  const auto changed_nodes = [&changes](int side) {
    int64_t count = 0;
    for (const ChangedRegion& region : changes.regions) {
      count +=
          std::ranges::count_if(region.vertices[side], [&](Index i) { return changes.graphs[side][i].is_operator(); });
    }
    return count;
  };
  return fmt::format("{} changed: {} of {} in A, {} of {} in B", counted(changes.regions.size(), "region"),
                     changed_nodes(0), counted(outcome.models[0]->node_count(), "node"), changed_nodes(1),
                     outcome.models[1]->node_count());
}

/// Regions with one summary are told as one, the most common first.
void report_regions(Report& report, const Changes& changes) {
  std::map<std::string_view, size_t> places;
  std::vector<std::vector<const ChangedRegion*>> groups;
  for (const ChangedRegion& region : changes.regions) {
    const size_t place = places.try_emplace(region.summary, groups.size()).first->second;
    (place < groups.size() ? groups[place] : groups.emplace_back()).push_back(&region);
  }
  std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.size(); });
  size_t shown = 0;
  for (const auto& group : std::span(groups).first(std::min(groups.size(), kMostGroupsShown))) {
    std::string names;
    for (const ChangedRegion* region : std::span(group).first(std::min(group.size(), kMostPlacesShown)))
      add_item(names, fmt::format("'{}'", printable(place_of(changes, *region))));
    report.line("{:5} x {}\n        at {}{}", group.size(), group[0]->summary, names,
                group.size() > kMostPlacesShown ? ", ..." : "");
    shown += group.size();
  }
  if (shown < changes.regions.size())
    report.line("  and {} more, which --json and --html list", changes.regions.size() - shown);
}

/// Of those that disagree, if any does. Null if no output was compared.
const diff::OutputGap* widest_gap(const diff::Results& results) {
  const auto widest = std::ranges::max_element(
      results.outputs, {}, [](const diff::OutputGap& gap) { return std::pair(!gap.agrees, gap.largest_difference); });
  return widest == results.outputs.end() ? nullptr : &*widest;
}

double largest_error(const diff::Results& results) {
  double largest = 0;
  for (const diff::OutputGap& gap : results.outputs) largest = std::max(largest, gap.largest_error);
  return largest;
}

/// The verdict, and then what it rests on.
std::vector<std::string> result_lines(const DiffOutcome& outcome) {
  const diff::Results& results = outcome.results;
  if (results.not_compared) return {"The results were not compared: " + *results.not_compared};
  std::vector<std::string> lines = {results.difference ? "The results differ: " + *results.difference
                                                       : "The results agree"};
  if (!results.difference && !results.not_covered.empty()) lines[0] += " in part";
  if (const diff::OutputGap* gap = widest_gap(results); gap != nullptr && gap->largest_difference == 0) {
    lines.emplace_back("Largest difference: 0");
  } else if (gap != nullptr) {
    lines.push_back(fmt::format("Largest difference: {:.3g}, in '{}'", gap->largest_difference, printable(gap->name)));
    if (largest_error(results) > 0)
      lines.back() +=
          fmt::format("; largest relative error {:.2g}, tolerance {:g}", largest_error(results), outcome.tolerance);
  }
  for (const std::string& run : results.runs) lines.push_back("Inputs: " + run);
  for (const std::string& gap : results.not_covered) lines.push_back("Not covered: " + gap);
  return lines;
}

Json json_of(const Changes& changes, const ChangedRegion& region) {
  Json json = Json::object({{"summary", region.summary}});
  for (const int side : {0, 1}) {
    Json nodes = Json::array();
    for (const Index i : region.vertices[side]) {
      Json node = Json::object({{"node", changes.graphs[side][i].name}, {"op", changes.graphs[side][i].op}});
      if (const Index partner = changes.partners[side][i]; partner != diff::kNone)
        node.set("changed", Json::array_of(changes.differences[side == 0 ? i : partner]));
      nodes.push(std::move(node));
    }
    json.set(side == 0 ? "before" : "after", std::move(nodes));
  }
  return json;
}

Json json_of(const diff::Results& results, double tolerance) {
  if (results.not_compared) return Json::object({{"agree", Json()}, {"reason", *results.not_compared}});
  Json outputs = Json::array();
  double largest = 0;
  for (const diff::OutputGap& gap : results.outputs) {
    largest = std::max(largest, gap.largest_difference);
    outputs.push(Json::object({{"name", gap.name},
                               {"agree", gap.agrees},
                               {"largest_difference", gap.largest_difference},
                               {"largest_error", gap.largest_error}}));
  }
  Json json = Json::object({{"agree", !results.difference},
                            {"runs", results.runs.size()},
                            {"tolerance", tolerance},
                            {"largest_difference", results.outputs.empty() ? Json() : Json(largest)},
                            {"largest_error", largest_error(results)},
                            {"not_covered", Json::array_of(results.not_covered)},
                            {"outputs", outputs}});
  if (results.difference) json.set("difference", *results.difference);
  return json;
}

}  // namespace

void report_diff(Report& report, const DiffOutcome& outcome) {
  if (report.wants_json) {
    Json regions = Json::array();
    for (const ChangedRegion& region : outcome.changes.regions) regions.push(json_of(outcome.changes, region));
    report.json.set("same", outcome.is_same());
    report.json.set("nodes_before", outcome.models[0]->node_count());
    report.json.set("nodes_after", outcome.models[1]->node_count());
    report.json.set("regions", std::move(regions));
    report.json.set("results", json_of(outcome.results, outcome.tolerance));
    report.json.set("notes", Json::array_of(outcome.notes));
    return;
  }
  report.line("{}", structure_line(outcome));
  report_regions(report, outcome.changes);
  for (const std::string& note : outcome.notes) report.line("note: {}", note);
  const std::vector<std::string> lines = result_lines(outcome);
  for (const std::string& line : lines) report.line("{}{}", &line == lines.data() ? "" : "  ", line);
}

Json diff_page(const DiffOutcome& outcome) {
  const Changes& changes = outcome.changes;
  Json regions = Json::array();
  for (const ChangedRegion& region : changes.regions) {
    Json sides = Json::array();
    for (const std::vector<Index>& vertices : region.vertices) sides.push(Json::array_of(vertices));
    regions.push(Json::object(
        {{"summary", region.summary}, {"place", printable(place_of(changes, region))}, {"vertices", sides}}));
  }
  Json pairs = Json::array();
  for (Index i = 0; i < changes.graphs[0].size(); ++i) {
    if (changes.partners[0][i] == diff::kNone) continue;
    Json keys = Json::array();
    for (const std::string& key : changes.differences[i]) keys.push(printable(key));
    pairs.push(Json::object({{"a", i}, {"b", changes.partners[0][i]}, {"changed", keys}}));
  }
  Json paths = Json::array();
  Json graphs = Json::array();
  for (const int side : {0, 1}) {
    paths.push(printable(outcome.models[side]->path));
    graphs.push(page_graph(changes.graphs[side]));
  }
  Json page = Json::object({{"view", "changes"},
                            {"paths", paths},
                            {"structure", structure_line(outcome)},
                            {"agree", outcome.results.not_compared ? Json() : Json(!outcome.results.difference)},
                            {"results", Json::array_of(result_lines(outcome))},
                            {"notes", Json::array_of(outcome.notes)}});
  page.set("graphs", std::move(graphs));
  page.set("pairs", std::move(pairs));
  page.set("regions", std::move(regions));
  return page;
}

}  // namespace regraft::cli
