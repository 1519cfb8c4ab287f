#include "cli/check_report.h"

#include <algorithm>

#include "support/text.h"

namespace regraft::cli {
namespace {

constexpr size_t kMostShown = 12;

Json json_of(const Fault& fault) {
  Json nodes = Json::array();
  for (const auto& [name, op] : fault.nodes) nodes.push(Json::object({{"node", name}, {"op", op}}));
  const bool has_rule = !fault.file.empty();
  return Json::object({{"rule", fault.rule},
                       {"file", has_rule ? Json(fault.file) : Json()},
                       {"line", has_rule ? Json(fault.line) : Json()},
                       {"nodes", nodes},
                       {"rewrite", fault.number},
                       {"difference", fault.difference}});
}

void report_fault(Report& report, const Fault& fault, int64_t rewrites) {
  report.line("  At fault: {} ({}), in rewrite {} of {}", printable(fault.rule), fault.place(), fault.number, rewrites);
  std::string nodes;
  for (const auto& [name, op] : std::span(fault.nodes).first(std::min(kMostShown, fault.nodes.size())))
    add_item(nodes, printable(fmt::format("{} '{}'", op, name)));
  if (fault.nodes.size() > kMostShown) nodes += fmt::format(" and {} more", fault.nodes.size() - kMostShown);
  report.line("  Nodes: {}", nodes);
  report.line("  There: {}", fault.difference);
}

void report_coverage(Report& report, const Verdict& verdict, bool inputs_were_given) {
  for (const std::string& run : verdict.runs)
    report.line("  Covered: the whole model, on {} inputs ({})", inputs_were_given ? "the given" : "generated", run);
  if (verdict.rewrites_alone > 0)
    report.line("  Covered: {} of {} rewrites, each on its own subgraph", verdict.rewrites_alone, verdict.rewrites);
  const std::vector<std::string>& gaps = verdict.not_covered;
  for (size_t i = 0; i < std::min(kMostShown, gaps.size()); ++i) report.line("  Not covered: {}", gaps[i]);
  if (gaps.size() > kMostShown) report.line("  Not covered: {} more, which --json lists", gaps.size() - kMostShown);
}

}  // namespace

void report_check(Report& report, const Verdict& verdict, double tolerance, bool inputs_were_given) {
  Json check = Json::object({{"passed", !verdict.difference},
                             {"runs", verdict.runs.size()},
                             {"inputs", Json::array_of(verdict.runs)},
                             {"rewrites", verdict.rewrites},
                             {"rewrites_checked_alone", verdict.rewrites_alone},
                             {"not_covered", Json::array_of(verdict.not_covered)},
                             {"tolerance", tolerance},
                             {"largest_error", verdict.largest_error}});
  if (verdict.difference) {
    check.set("difference", *verdict.difference);
    check.set("fault", verdict.fault ? json_of(*verdict.fault) : Json());
    report.line("Check failed, so nothing was written: {}", *verdict.difference);
    if (verdict.fault) {
      report_fault(report, *verdict.fault, verdict.rewrites);
    } else {
      report.line("  No rewrite is at fault: {}", verdict.other_cause);
    }
  } else if (verdict.runs.empty() && verdict.rewrites_alone == 0) {
    report.line("Check compared nothing: the model cannot be evaluated, and no rewrite replaced a value");
  } else {
    report.line("Check passed{}: largest relative error {:.2g}, tolerance {:g}",
                verdict.not_covered.empty() ? "" : " in part", verdict.largest_error, tolerance);
  }
  report_coverage(report, verdict, inputs_were_given);
  report.json.set("check", std::move(check));
}

}  // namespace regraft::cli
