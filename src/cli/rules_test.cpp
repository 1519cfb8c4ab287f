#include <algorithm>
#include <array>

#include "check/rule_tester/rule_tester.h"
#include "cli/commands.h"
#include "ir/dialect.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

using Outcome = RuleTest::Outcome;

/// In the order of `Outcome`.
constexpr std::array<std::string_view, 4> kOutcomes = {"passed", "refuted", "untested", "skipped"};
constexpr int64_t kMostCases = 1'000'000'000;

/// The shipped rules are many, and have been searched at length.
constexpr int64_t kCasesForFile = 2'000;
constexpr int64_t kCasesForPack = 400;

bool is_pack(std::string_view name) { return std::ranges::count(shipped_packs(), name, &Pack::name) > 0; }

std::string indented(std::string_view text) {
  std::string lines;
  for (size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find('\n'), text.size());
    if (end > 0) lines += fmt::format("    {}\n", text.substr(0, end));
  }
  return lines;
}

/// Rules to test, with the set that owns them.
struct Loaded {
  std::string dialect;
  std::unique_ptr<RuleSet> set;
  std::vector<const Rule*> rules;

  explicit Loaded(std::string_view name) : dialect(name), set(std::make_unique<RuleSet>(dialect, shipped_packs())) {}

  /// A user's file is not answerable for the shipped rules that it imports.
  void add(const std::string& pack_or_path) {
    const RuleSet::Contents& contents = set->load(pack_or_path);
    for (const auto* list : {&contents.rules, &contents.composites}) {
      for (const Rule* rule : *list) {
        const bool is_borrowed = !is_pack(pack_or_path) && is_pack(rule->location.source->name());
        if (!is_borrowed && std::ranges::count(rules, rule) == 0) rules.push_back(rule);
      }
    }
  }
};

/// A file that names no dialect is read in the first that has its operators.
Loaded load(const std::string& pack_or_path) {
  std::string first_error;
  for (const Dialect* dialect : dialects()) {
    try {
      Loaded loaded(dialect->name());
      if (!pack_or_path.empty()) loaded.add(pack_or_path);
      for (const Pack& pack : pack_or_path.empty() ? shipped_packs() : std::span<const Pack>())
        loaded.add(std::string(pack.name));
      return loaded;
    } catch (const Error& error) {
      if (first_error.empty()) first_error = error.what();
    }
  }
  throw Error(first_error);
}

class RulesTest final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.optional_positional("RULES", "A rule file or a shipped pack; without it, all shipped packs", rules_);
    arguments.option({"--only", "NAME", "Test only the rules with this name or tag"}, only_);
    arguments.option({"--cases", "N", "Try each rule on this many graphs: 2000, or 400 if it is shipped"}, cases_);
    arguments.details(
        "Builds small graphs that each rule matches, and compares their results before and after it. The exit status "
        "is 1 if a rule is refuted or could not be tested.");
    arguments.example("rules test my.rules");
    arguments.example("rules test transposes --only merge_transposes --cases 10000");
  }

  Status run(Report& report) override {
    const int64_t cases = cases_.value_or(rules_.empty() || is_pack(rules_) ? kCasesForPack : kCasesForFile);
    if (cases < 1 || cases > kMostCases) fail("--cases takes a number from 1 to {}", kMostCases);
    Loaded loaded = load(rules_);
    pick(loaded.rules);
    std::array<std::vector<std::string>, kOutcomes.size()> names;
    Json details = Json::array();
    for (const Rule* rule : loaded.rules) {
      const RuleTest test = test_rule(*rule, loaded.dialect, cases);
      names[static_cast<size_t>(test.outcome)].push_back(rule->name);
      details.push(to_json(*rule, test));
      describe(*rule, test, report);
    }
    std::string summary;
    for (size_t i = 0; i < names.size(); ++i) {
      report.json.set(kOutcomes[i], Json::array_of(names[i]));
      if (i == 0 || !names[i].empty())
        summary += fmt::format("{}{} {}", i > 0 ? ", " : "", names[i].size(), kOutcomes[i]);
    }
    report.json.set("rules", std::move(details));
    report.line("{}", summary);
    const auto has = [&names](Outcome outcome) { return !names[static_cast<size_t>(outcome)].empty(); };
    return has(Outcome::kRefuted) || has(Outcome::kUntested) ? Status::kNo : Status::kDone;
  }

 private:
  void pick(std::vector<const Rule*>& rules) const {
    for (const std::string& word : only_) {
      if (std::ranges::none_of(rules, [&word](const Rule* rule) { return rule->is_called(word); })) {
        fail("no rule has the name or tag '{}'", printable(word));
      }
    }
    std::erase_if(rules, [this](const Rule* rule) {
      return !only_.empty() &&
             std::ranges::none_of(only_, [rule](const std::string& word) { return rule->is_called(word); });
    });
  }

  static Json to_json(const Rule& rule, const RuleTest& test) {
    Json json = Json::object({{"name", rule.name},
                              {"location", rule.location.file_and_line()},
                              {"outcome", kOutcomes[static_cast<size_t>(test.outcome)]},
                              {"cases", test.cases}});
    if (!test.reason.empty()) json.set("reason", test.reason);
    if (test.outcome != Outcome::kRefuted) return json;
    json.set("counterexample", test.counterexample);
    json.set("missing_tags", Json::array_of(test.missing_tags));
    return json;
  }

  static void describe(const Rule& rule, const RuleTest& test, Report& report) {
    const std::string head =
        fmt::format("{:<9} {}", kOutcomes[static_cast<size_t>(test.outcome)], printable(rule.name));
    if (test.outcome == Outcome::kPassed) return report.line("{} ({})", head, counted(test.cases, "graph"));
    if (test.outcome == Outcome::kSkipped) return report.line("{} ({})", head, test.reason);
    report.line("{} ({}): {}", head, rule.location.file_and_line(), test.reason);
    if (test.outcome == Outcome::kUntested) {
      if (test.reason.find("not implemented") != std::string::npos) {
        report.line("  help: to accept that such operators cannot be evaluated, tag the rule [opaque]");
      } else if (test.reason.find("example") == std::string::npos) {
        report.line(
            "  help: after the rule, write a graph that it fires on: example graph(x: f32[2, 3]) {{ return ... }}");
      }
      return;
    }
    report.text += "  on this graph, whose inputs have the values shown:\n" + indented(test.counterexample);
    if (!test.rewritten.empty()) report.text += "  which becomes:\n" + indented(test.rewritten);
    std::string tags;
    for (const std::string_view tag : test.missing_tags) add_item(tags, tag);
    if (!tags.empty()) report.line("  help: it passes if it is tagged [{}]", tags);
  }

  std::string rules_;
  std::vector<std::string> only_;
  std::optional<int64_t> cases_;
};

}  // namespace

std::unique_ptr<Command> make_rules_test_command() { return std::make_unique<RulesTest>(); }

}  // namespace regraft::cli
