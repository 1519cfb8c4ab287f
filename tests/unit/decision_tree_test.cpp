#include "engine/decision_tree.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <string>
#include <vector>

#include "engine/search.h"
#include "ir/text_reader.h"
#include "lang/rule_set.h"
#include "pipelines/dialects.h"

namespace regraft {
namespace {

size_t below(size_t limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, limit)); }

std::string pick(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

/// `shape` with each '$' replaced by what `fill` gives.
std::string filled(const std::string& shape, FunctionRef<std::string()> fill) {
  std::string text;
  for (const char c : shape) text += c == '$' ? fill() : std::string(1, c);
  return text;
}

std::string random_graph() {
  std::vector<std::string> values{"a", "b", "k", "c"};
  std::string text = "graph(a: f32[2], b: f32[2]) { k = f32[] 1 c = Constant(value = f32[] 2)\n";
  for (int i = 0; i < 24; ++i) {
    const std::string name = "v" + std::to_string(i);
    const std::string call = pick({"Neg($)", "Abs($)", "Add($, $)", "Sub($, $)", "Mul($, $)", "Max($, $, $)",
                                   "Max($, $)", "Clip($, none, k)", "my.Pair($)"});
    if (call == "my.Pair($)") text += pick({"_", name + "first"}) + ", ";
    text += name + " = " + filled(call, [&] { return pick(values); }) + "\n";
    values.push_back(name);
  }
  return text + "return v23 }";
}

std::string random_pattern(int depth) {
  if (depth == 0 || below(6) == 0) return pick({"x", "y", "_", "_", "const", "1", "Neg", "(Neg | Add)"});
  return filled(pick({"Neg($)",
                      "Abs($)",
                      "Add($, $)",
                      "Sub($, $)",
                      "Mul($, $)",
                      "Max($, $, $)",
                      "Max($, _...)",
                      "Max(_..., $)",
                      "(Add | Sub)($, $)",
                      "_($)",
                      "unary($)",
                      "binary($, $)",
                      "($ | $)",
                      "Neg?($)",
                      "(Neg | Abs)+($)",
                      "Clip($, none, $)",
                      "Clip($, _?, _?)",
                      "my.Pair($).1",
                      "(z @ $)",
                      "($: f32)",
                      "dominates(Neg, _, $)"}),
                [depth] { return random_pattern(depth - 1); });
}

TEST(DecisionTree, FindsWhatTryingEveryRuleFinds) {
  register_builtin_dialects();
  int64_t matches = 0;
  int64_t filtered = 0;
  EXPECT_TRUE(rc::check([&] {
    const auto model = read_text(Source("graph", random_graph()));
    prepare_for_matching(*model);
    RuleSet set("onnx", {});
    std::vector<const Rule*> rules;
    rules.reserve(30);
    for (int i = 0; i < 30; ++i) rules.push_back(&set.load_query(Source("pattern", random_pattern(4))));
    const DecisionTree tree(rules);
    std::vector<uint32_t> candidates;
    for (Node& node : model->graph()) {
      tree.find(node, candidates);
      for (uint32_t index = 0; index < rules.size(); ++index) {
        const bool is_match = explain(*rules[index], node).matches;
        const bool is_candidate = std::ranges::binary_search(candidates, index);
        if (is_match && !is_candidate) RC_FAIL(rules[index]->roots[0]->location.text() + " at " + describe(node));
        matches += is_match ? 1 : 0;
        filtered += is_candidate ? 0 : 1;
      }
    }
  }));
  EXPECT_GT(matches, 1000);
  EXPECT_GT(filtered, 10000);
}

}  // namespace
}  // namespace regraft
