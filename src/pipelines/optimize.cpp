#include "pipelines/optimize.h"

#include <algorithm>
#include <array>

#include "dialects/tf/control_edges.h"
#include "pipelines/rescues.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

using Rules = std::vector<const Rule*>;

struct DefaultPack {
  std::string_view dialect;
  int stage;
  std::string_view name;
};

/// A stage runs its own packs after those of the stages before it. Scales and biases wait for the
/// second, since folding one could break up an activation or a normalization before it is recognized.
constexpr auto kDefaultPacks = std::to_array<DefaultPack>({
    {"onnx", 0, "no-ops"},
    {"onnx", 0, "casts"},
    {"onnx", 0, "reshapes"},
    {"onnx", 0, "transposes"},
    {"onnx", 0, "slices"},
    {"onnx", 0, "shapes"},
    {"onnx", 0, "activations"},
    {"onnx", 0, "normalization"},
    {"onnx", 1, "convolution"},
    {"onnx", 1, "matmul"},
    {"onnx", 1, "arithmetic"},
    {"onnx", 1, "layout"},
    {"onnx", 1, "splits"},
    {"tfl", 0, "tfl-no-ops"},
    {"tfl", 0, "tfl-reshapes"},
    {"tfl", 0, "tfl-fusions"},
    {"tf", 0, "tf-no-ops"},
    {"tf", 1, "tf-folds"},
});

bool picks(std::span<const std::string> words, const Rule& rule) {
  return std::ranges::any_of(
      words, [&rule](const std::string& word) { return rule.is_called(word) || rule.location.source->name() == word; });
}

void require_known(std::span<const std::string> words, const Rules& rules, std::span<const std::string_view> others) {
  if (words.empty()) return;
  std::vector<std::string_view> known(others.begin(), others.end());
  for (const Rule* rule : rules) {
    known.insert(known.end(), {rule->name, rule->location.source->name()});
    known.insert(known.end(), rule->tags.begin(), rule->tags.end());
  }
  for (const std::string& word : words) {
    if (std::ranges::count(known, word) > 0) continue;
    fail("no rule, tag or pack here is called '{}'; {}", printable(word),
         closest(word, known) ? did_you_mean(word, known) : "'regraft rules list' shows the shipped ones");
  }
}

Rules given_rules(RuleSet& set, const RuleChoice& choice) {
  Rules rules;
  for (const std::string& file : choice.files) {
    const Rules& loaded = set.load(file).rules;
    if (loaded.empty()) fail("{}: the file holds no rule", printable(file));
    append_new(rules, loaded);
  }
  append_new(rules, choice.rules);
  return rules;
}

/// Abstract rules do not keep values, so they never see a real model.
Rules chosen(Rules rules, const RuleChoice& choice) {
  std::erase_if(rules, [&choice](const Rule* rule) {
    return rule->has(Rule::kAbstract) || picks(choice.skip, *rule) ||
           (!choice.only.empty() && !picks(choice.only, *rule));
  });
  return rules;
}

}  // namespace

std::vector<Stage> optimize_stages(RuleSet& set, std::string_view dialect, const RuleChoice& choice) {
  const auto runs = [&choice](std::string_view name) { return std::ranges::count(choice.skip, name) == 0; };
  Rules rules = given_rules(set, choice);
  // The given rules were written against the model as it is, so they see it first.
  std::vector<Stage> stages;
  if (!rules.empty()) stages.push_back({chosen(rules, choice)});
  Rules wide;
  for (int stage = 0; stage <= kFoldingStage; ++stage) {
    for (const DefaultPack& pack : kDefaultPacks) {
      if (pack.dialect != dialect || pack.stage != stage) continue;
      Rules narrow;
      for (const Rule* rule : set.load(std::string(pack.name)).rules)
        (rule->roots.size() > 1 ? wide : narrow).push_back(rule);
      append_new(rules, narrow);
    }
    stages.push_back({chosen(rules, choice), runs(builtin::kFoldConstants), runs(builtin::kMergeDuplicates),
                      runs(builtin::kInlineBranches), runs(builtin::kRemoveDead)});
  }
  if (!choice.target.empty()) {
    // The rescues may leave views and copies that the other rules can merge, and none of those undoes a rescue.
    const Rules rescues = rescues_for(set, choice.target, dialect);
    Stage last = stages.back();
    append_new(last.rules, chosen(rescues, choice));
    append_new(rules, rescues);
    stages.push_back(std::move(last));
  }
  // A rule with several roots makes its whole stage sweep again, so those run by themselves.
  if (!wide.empty()) stages.push_back({chosen(wide, choice)});
  append_new(rules, wide);
  require_known(choice.skip, rules, builtin::kAll);
  return stages;
}

std::vector<Stage> rewrite_stages(RuleSet& set, const RuleChoice& choice) {
  const Rules rules = given_rules(set, choice);
  require_known(choice.only, rules, {});
  require_known(choice.skip, rules, {});
  return {Stage{chosen(rules, choice)}};
}

std::vector<const Rule*> unskipped_rules(RuleSet& set, const RuleChoice& choice) {
  Rules rules = given_rules(set, choice);
  require_known(choice.skip, rules, {});
  std::erase_if(rules, [&choice](const Rule* rule) { return picks(choice.skip, *rule); });
  return rules;
}

bool is_default_pack(std::string_view pack) { return std::ranges::count(kDefaultPacks, pack, &DefaultPack::name) > 0; }

RewriteReport optimize(Model& model, std::span<const Stage> stages, const RewriteOptions& options) {
  if (model.dialect == "tf") tf::drop_idle_control_edges(model.graph(), tf::Assertions::kKeep);
  RewriteReport report = rewrite(model, stages, options);
  model.write_inferred_types = true;
  return report;
}

}  // namespace regraft
