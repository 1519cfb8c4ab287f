#include "engine/partition.h"

#include <algorithm>
#include <map>

#include "cli/commands.h"
#include "cli/rewrite_report.h"
#include "cli/transform.h"
#include "engine/composites.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

constexpr size_t kMostRegionsShown = 10;
constexpr size_t kMostReasonsShown = 20;
constexpr size_t kMostNodesShown = 3;

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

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

class PartitionReport {
 public:
  PartitionReport(const Model& model, const Composites& composites, std::span<const Region> regions)
      : dialect_(model.dialect), composites_(composites), regions_(regions), replaced_(model.node_id_limit()) {
    for (const Composite& composite : composites.found) replaced_[composite.call->id()] = composite.nodes;
    // The composites that the file had already stand for themselves.
    for (const Region& region : regions) {
      for (Node* const& call : region.composites) {
        if (replaced_[call->id()].empty()) replaced_[call->id()] = {&call, 1};
      }
    }
  }

  void add_json(Json& json) const {
    Json regions = Json::array();
    for (const Region& region : regions_) regions.push(json_of(region));
    Json unsupported = Json::array();
    for (const LeftOut& entry : composites_.left_out) {
      unsupported.push(
          Json::object({{"node", label(*entry.node)}, {"op", op_of(*entry.node)}, {"reason", entry.reason}}));
    }
    std::map<std::string_view, int64_t> applied;
    for (const Composite& composite : composites_.found) ++applied[composite.rule->name];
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
      report.line("  {}: {} in {}, from '{}' to '{}'", printable(op_of(*region.call)), counted(size_of(region), "node"),
                  counted(region.composites.size(), "composite"),
                  printable(label(*replaced_[region.composites.front()->id()].front())),
                  printable(label(*region.composites.back())));
    }
    if (regions_.size() > kMostRegionsShown)
      report.line("  and {} more, which --json lists", regions_.size() - kMostRegionsShown);
    if (!composites_.left_out.empty()) add_reasons(report);
  }

 private:
  std::string op_of(const Node& node) const { return node.op().qualified_name(dialect_); }

  size_t size_of(const Region& region) const {
    size_t size = 0;
    for (const Node* call : region.composites) size += replaced_[call->id()].size();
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
    for (const Node* call : region.composites) {
      Json nodes = Json::array();
      for (const Node* node : replaced_[call->id()]) {
        nodes.push(label(*node));
        all_nodes.push(label(*node));
      }
      Json composite = Json::object({{"name", op_of(*call)}});
      composite.set("nodes", std::move(nodes));
      composites.push(std::move(composite));
    }
    Json json = Json::object({{"name", op_of(*region.call)}, {"target", region.target}});
    json.set("nodes", std::move(all_nodes));
    json.set("composites", std::move(composites));
    json.set("inputs", names_of(region.call->operands()));
    json.set("outputs", names_of(region.call->results()));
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
        names += fmt::format("{}'{}'", names.empty() ? "" : ", ", printable(label(*entry->node)));
      report.line("  {} {} ({}{})\n    {}", group.size(), printable(op_of(*group[0]->node)), names,
                  group.size() > kMostNodesShown ? ", ..." : "", group[0]->reason);
    }
    if (groups.size() > kMostReasonsShown)
      report.line("  and {} more reasons, which --json lists", groups.size() - kMostReasonsShown);
  }

  std::string_view dialect_;
  const Composites& composites_;
  std::span<const Region> regions_;

  /// By the id of a composite's call: the nodes of the file that it stands for.
  std::vector<std::span<Node* const>> replaced_;
};

class Partition final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option({"--target", "T", "A rule file of composites, in order of priority", true}, target_);
    options_.declare(arguments, false);
    arguments.details(
        "Turns the matches of the target's composites into functions, merges neighbours into regions, and says why "
        "each other node is left out. Without -o it only reports.");
    arguments.example("partition model.onnx --target npu.rules");
    arguments.example("partition model.onnx --target npu.rules -o out.onnx --check");
  }

  Status run(Report& report) override {
    if (!options_.output.empty())
      return run_transform(options_, report, [&](Model& model) { partition(model, report); }).status;
    if (options_.check || !options_.inputs.empty()) fail("there is nothing to check without -o");
    partition(options_.source.load(), report);
    report.json.set("written", false);
    return Status::kDone;
  }

 private:
  void partition(Model& model, Report& report) const {
    RuleSet rules(model.dialect, shipped_packs());
    const std::vector<const Rule*>& target = rules.load(target_).composites;
    if (target.empty()) {
      fail("{}: the target has no composites\nhelp: declare one, as in 'composite npu.relu: Relu(_)'",
           printable(target_));
    }
    warn_of(rules);
    const Composites composites = outline_composites(model, target, {.explains = true});
    const std::vector<Region> regions = outline_regions(model);
    const PartitionReport contents(model, composites, regions);
    if (report.wants_json) {
      contents.add_json(report.json);
    } else {
      contents.add_text(report);
    }
  }

  TransformOptions options_;
  std::string target_;
};

}  // namespace

std::unique_ptr<Command> make_partition_command() { return std::make_unique<Partition>(); }

}  // namespace regraft::cli
