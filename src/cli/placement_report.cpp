#include "cli/placement_report.h"

#include <algorithm>
#include <map>

#include "cli/page_graph.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

constexpr size_t kMostRegionsShown = 10;
constexpr size_t kMostReasonsShown = 20;
constexpr size_t kMostNodesShown = 3;

/// Reasons that differ only in the names that they quote are told as one.
std::string without_names(std::string_view reason) {
  std::string rest;
  for (size_t at = 0; (at = reason.find(" '")) != std::string_view::npos;) {
    const size_t end = reason.find('\'', at + 2);
    if (end == std::string_view::npos) break;
    // What follows a colon is a condition, and no name.
    rest += reason.substr(0, at > 0 && reason[at - 1] == ':' ? end : at);
    reason.remove_prefix(end + 1);
  }
  return rest += reason;
}

class PlacementReport {
 public:
  PlacementReport(const Model& model, const Placement& placement)
      : dialect_(model.dialect),
        composites_(placement.composites),
        regions_(placement.regions),
        rewrites_(placement.rewrites),
        members_(model.node_id_limit()) {
    for (const Composite& composite : composites_.found) {
      const Fragment& fragment = composite.fragment;
      members_[(composite.call != nullptr ? composite.call : fragment.nodes.back())->id()] = {fragment.op,
                                                                                              fragment.nodes};
    }
    // The composites that the file had already stand for themselves.
    for (const Region& region : regions_) {
      for (Node* const& call : region.nodes) {
        if (members_[call->id()].op == nullptr) members_[call->id()] = {&call->op(), {&call, 1}};
      }
    }
  }

  void add_json(Json& json) const {
    Json regions = Json::array();
    for (const Region& region : regions_) regions.push(json_of(region));
    Json unsupported = Json::array();
    for (const LeftOut& entry : composites_.left_out) {
      unsupported.push(
          Json::object({{"node", label(*entry.node)}, {"op", operator_name(*entry.node)}, {"reason", entry.reason}}));
    }
    std::map<std::string_view, int64_t> applied;
    for (const Composite& composite : composites_.found) ++applied[composite.rule->name];
    for (const auto& [name, count] : rewrites_) applied[name] += count;
    json.set("regions", std::move(regions));
    json.set("unsupported", std::move(unsupported));
    json.set("applied", Json::object_of(applied));
  }

  void add_text(Report& report) const {
    size_t inside = 0;
    for (const Region& region : regions_) inside += size_of(region);
    report.line("{} with {} of {}", counted(regions_.size(), "region"), inside,
                counted(inside + composites_.left_out.size(), "node"));
    for (const Region& region : regions_.first(std::min(regions_.size(), kMostRegionsShown))) {
      report.line("  {}: {} in {}, from '{}' to '{}'", printable(name_of(*region.op)), counted(size_of(region), "node"),
                  counted(region.nodes.size(), "composite"),
                  printable(label(*members_[region.nodes.front()->id()].nodes.front())),
                  printable(label(*region.nodes.back())));
    }
    if (regions_.size() > kMostRegionsShown)
      report.line("  and {} more, which --json lists", regions_.size() - kMostRegionsShown);
    if (!composites_.left_out.empty()) add_reasons(report);
  }

  void add_page_data(Json& page, const diff::FlatGraph& graph) const {
    std::vector<diff::Index> vertex_of(members_.size(), diff::kNone);
    for (diff::Index i = 0; i < graph.size(); ++i) {
      if (graph[i].is_operator()) vertex_of[graph[i].node->id()] = i;
    }
    Json regions = Json::array();
    for (const Region& region : regions_) {
      Json members = Json::array();
      for (const Node* call : region.nodes) {
        const Member& member = members_[call->id()];
        for (const Node* node : member.nodes) {
          if (const diff::Index vertex = vertex_of[node->id()]; vertex != diff::kNone)
            members.push(Json::object({{"vertex", vertex}, {"composite", printable(name_of(*member.op))}}));
        }
      }
      regions.push(Json::object({{"name", printable(name_of(*region.op))}, {"members", members}}));
    }
    Json left_out = Json::array();
    for (const LeftOut& entry : composites_.left_out) {
      if (const diff::Index vertex = vertex_of[entry.node->id()]; vertex != diff::kNone)
        left_out.push(
            Json::object({{"vertex", vertex}, {"reason", entry.reason}, {"group", without_names(entry.reason)}}));
    }
    page.set("regions", std::move(regions));
    page.set("left_out", std::move(left_out));
  }

 private:
  /// A composite, and the nodes of the file that it stands for.
  struct Member {
    const Op* op = nullptr;
    std::span<Node* const> nodes;
  };

  std::string name_of(const Op& op) const { return op.qualified_name(dialect_); }

  size_t size_of(const Region& region) const {
    size_t size = 0;
    for (const Node* call : region.nodes) size += members_[call->id()].nodes.size();
    return size;
  }

  static Json names_of(std::span<Value* const> values) {
    Json names = Json::array();
    for (const Value* value : values) names.push(value->name);
    return names;
  }

  Json json_of(const Region& region) const {
    Json all_nodes = Json::array();
    Json composites = Json::array();
    for (const Node* call : region.nodes) {
      Json nodes = Json::array();
      for (const Node* node : members_[call->id()].nodes) {
        nodes.push(label(*node));
        all_nodes.push(label(*node));
      }
      Json composite = Json::object({{"name", name_of(*members_[call->id()].op)}});
      composite.set("nodes", std::move(nodes));
      composites.push(std::move(composite));
    }
    Json json = Json::object({{"name", name_of(*region.op)}, {"target", region.op->domain}});
    json.set("nodes", std::move(all_nodes));
    json.set("composites", std::move(composites));
    json.set("inputs", names_of(region.inputs));
    json.set("outputs", names_of(region.outputs));
    return json;
  }

  void add_reasons(Report& report) const {
    std::map<std::pair<const Op*, std::string>, size_t> places;
    std::vector<std::vector<const LeftOut*>> groups;
    for (const LeftOut& entry : composites_.left_out) {
      const size_t place =
          places.try_emplace({&entry.node->op(), without_names(entry.reason)}, groups.size()).first->second;
      (place < groups.size() ? groups[place] : groups.emplace_back()).push_back(&entry);
    }
    std::ranges::stable_sort(groups, std::greater(), [](const auto& group) { return group.size(); });
    report.line("{} left out", counted(composites_.left_out.size(), "node"));
    for (const auto& group : std::span(groups).first(std::min(groups.size(), kMostReasonsShown))) {
      std::string names;
      for (const LeftOut* entry : std::span(group).first(std::min(group.size(), kMostNodesShown)))
        add_item(names, fmt::format("'{}'", printable(label(*entry->node))));
      report.line("  {} {} ({}{})\n    {}", group.size(), printable(operator_name(*group[0]->node)), names,
                  group.size() > kMostNodesShown ? ", ..." : "", group[0]->reason);
    }
    if (groups.size() > kMostReasonsShown)
      report.line("  and {} more reasons, which --json lists", groups.size() - kMostReasonsShown);
  }

  std::string_view dialect_;
  const Composites& composites_;
  std::span<const Region> regions_;
  const std::map<std::string_view, int64_t>& rewrites_;

  /// By the id of a region's node.
  std::vector<Member> members_;
};

}  // namespace

void report_placement(Report& report, const Model& model, const Placement& placement) {
  const PlacementReport contents(model, placement);
  if (report.wants_json) {
    contents.add_json(report.json);
    if (!placement.notes.empty()) report.json.set("notes", Json::array_of(placement.notes));
  } else {
    contents.add_text(report);
    for (const std::string& note : placement.notes) report.line("{}", note);
  }
}

Json placement_page(const Model& model, std::string_view target, const Placement& placement,
                    const diff::FlatGraph& graph) {
  Json page = Json::object({{"view", "placement"},
                            {"path", printable(model.path)},
                            {"target", printable(target)},
                            {"notes", Json::array_of(placement.notes)}});
  page.set("graph", page_graph(graph));
  PlacementReport(model, placement).add_page_data(page, graph);
  return page;
}

}  // namespace regraft::cli
