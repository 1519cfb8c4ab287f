#include "cli/rewrite_report.h"

#include <cstdio>
#include <set>

#include "support/text.h"

namespace regraft::cli {
namespace {

Json labels(std::span<Node* const> nodes) {
  Json list = Json::array();
  for (const Node* node : nodes) list.push(Json::object({{"node", label(*node)}, {"op", operator_name(*node)}}));
  return list;
}

std::string operators(std::span<Node* const> nodes) {
  std::string text;
  for (const Node* node : nodes) add_item(text, printable(node->op().name));
  return text.empty() ? "no new node" : text;
}

void report_trace(Report& report, const RewriteReport& rewrites) {
  Json trace = Json::array();
  for (const JournalEntry& entry : rewrites.journal) {
    const auto old_nodes = entry.rule != nullptr ? std::span(entry.old_nodes) : std::span(&entry.root, 1);
    if (report.wants_json) {
      trace.push(Json::object({{"rule", entry.name},
                               {"node", label(*entry.root)},
                               {"old", labels(old_nodes)},
                               {"new", labels(entry.new_nodes)}}));
    } else {
      report.line("{} at {}: {} => {}", printable(entry.name), describe(*entry.root), operators(old_nodes),
                  operators(entry.new_nodes));
    }
  }
  report.json.set("trace", std::move(trace));
}

}  // namespace

void warn_of(const RuleSet& rules) {
  // A check may run a command's work again.
  static std::set<std::string> said;
  for (const std::string& warning : rules.warnings()) {
    if (said.insert(warning).second) std::fprintf(stderr, "%s\n", warning.c_str());
  }
}

void report_rewrites(Report& report, const RewriteReport& rewrites, std::span<const Rule* const> given, bool trace) {
  if (trace) report_trace(report, rewrites);
  const auto counts = rewrites.counts();
  report.json.set("applied", Json::object_of(counts));
  Json declined = Json::array();
  for (const Rule* rule : given) {
    const auto count = counts.find(rule->name);
    const auto decline = rewrites.declines.find(rule->name);
    if (count != counts.end()) report.line("{:7}  {}", count->second, printable(rule->name));
    if (decline == rewrites.declines.end() || !decline->second.node->is_attached()) continue;
    const Node& node = *decline->second.node;
    declined.push(Json::object({{"rule", rule->name}, {"node", label(node)}, {"reason", decline->second.reason}}));
    if (!decline->second.is_mistake)
      report.line("note: {} matched {}, but {}", printable(rule->name), describe(node), decline->second.reason);
  }
  report.json.set("declined", std::move(declined));
  for (const auto& [name, decline] : rewrites.declines) {
    if (decline.is_mistake) std::fprintf(stderr, "%s\n", decline.warning().c_str());
  }
}

}  // namespace regraft::cli
