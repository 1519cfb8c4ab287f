// Runs the cases in tests/golden; docs/development.md describes their form.

#include <glob.h>
#include <gtest/gtest.h>

#include <fstream>
#include <set>
#include <sstream>

#include "ir/text_reader.h"
#include "ir/text_writer.h"
#include "pipelines/dialects.h"
#include "pipelines/optimize.h"
#include "pipelines/shipped_packs.h"

namespace regraft {
namespace {

struct Case {
  std::string title;
  std::string dialect;
  RuleChoice choice;
  std::string before;

  /// Empty if the graph must stay as it is.
  std::string after;
};

void read_cases(const std::string& path, std::vector<Case>& cases) {
  std::ifstream file(path);
  std::string dialect = "onnx";
  RuleChoice choice;
  std::string* text = nullptr;
  for (std::string line; std::getline(file, line);) {
    std::string keyword;
    std::string word;
    std::istringstream(line) >> keyword >> word;
    if (keyword == "rules") {
      choice.files.push_back(word);
    } else if (line.starts_with("dialect ")) {
      dialect = word;
    } else if (keyword == "case") {
      text = &cases.emplace_back(Case{path.substr(path.rfind('/') + 1) + ": " + line, dialect, choice}).before;
    } else if (keyword == "expect") {
      text = word == "unchanged" ? nullptr : &cases.back().after;
    } else if (text != nullptr) {
      *text += line + "\n";
    }
  }
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  glob_t found{};
  glob(REGRAFT_GOLDEN_DIR "/*.cases", 0, nullptr, &found);
  glob(REGRAFT_GOLDEN_DIR "/*/*.cases", GLOB_APPEND, nullptr, &found);
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) read_cases(path, cases);
  globfree(&found);
  return cases;
}

void run_case(const Case& golden, RuleSet& set, std::set<std::string>& fired) {
  const auto parse = [&golden](const std::string& text) {
    return read_text(Source(golden.title, golden.dialect == "onnx" ? text : "dialect " + golden.dialect + "\n" + text));
  };
  const std::vector<Stage> stages = optimize_stages(set, golden.dialect, golden.choice);
  const auto model = parse(golden.before);
  const RewriteReport report = optimize(*model, stages, {});
  for (const JournalEntry& entry : report.journal) fired.emplace(entry.name);
  for (const auto& [rule, decline] : report.declines) EXPECT_FALSE(decline.is_mistake) << decline.reason;
  const std::string got = to_canonical_text(*model);
  const std::string want = to_canonical_text(*parse(golden.after.empty() ? golden.before : golden.after));
  EXPECT_TRUE(got == want) << "got\n" << got << "expected\n" << want;
  const auto again = read_text(Source(golden.title, to_text(*model)));
  for (const JournalEntry& entry : optimize(*again, stages, {}).journal) ADD_FAILURE() << "again: " << entry.name;
}

TEST(Golden, EachCaseHoldsAndEachShippedRuleFires) {
  register_builtin_dialects();
  RuleSet set("onnx", shipped_packs());
  std::set<std::string> fired;
  std::set<std::string> named;
  for (const Case& golden : all_cases()) {
    named.insert(golden.choice.files.begin(), golden.choice.files.end());
    SCOPED_TRACE(golden.title);
    EXPECT_NO_THROW(run_case(golden, set, fired));
  }
  for (const std::string_view name : builtin::kAll) EXPECT_TRUE(fired.contains(std::string(name))) << name;
  for (const Pack& pack : shipped_packs()) {
    if (!is_default_pack(pack.name) && !named.contains(std::string(pack.name))) continue;
    for (const Rule* rule : set.load(std::string(pack.name)).rules) {
      EXPECT_TRUE(fired.contains(std::string(rule->name))) << rule->name << " fires in no case";
    }
  }
}

}  // namespace
}  // namespace regraft
