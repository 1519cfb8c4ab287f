#include "pipelines/legalize.h"

#include <algorithm>

#include "dialects/tflite/tflite.h"
#include "engine/lowering.h"
#include "engine/rewriter.h"
#include "ir/names.h"
#include "pipelines/placement_review.h"
#include "pipelines/rescues.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

bool has_lowering(const Rule* composite) { return !composite->results.empty(); }

/// Runs `stage` with the rules that have this tag, if there are any.
void apply_tagged(Model& model, std::span<const Rule* const> rules, std::string_view tag, Stage stage,
                  Placement& placement) {
  std::ranges::copy_if(rules, std::back_inserter(stage.rules), [tag](const Rule* rule) { return rule->has_tag(tag); });
  if (stage.rules.empty()) return;
  for (const auto& [name, count] : rewrite(model, {&stage, 1}).counts()) placement.rewrites[name] += count;
}

Placement claim(Model& model, RuleSet& set, const std::string& target, CompositeOptions options) {
  const RuleSet::Contents& contents = set.load(target);
  if (contents.composites.empty()) {
    fail("{}: the target has no composites\nhelp: declare one, as in 'composite npu.relu: Relu(_)'", printable(target));
  }
  fix_shapes_for_targets(model);
  Placement placement;
  apply_tagged(model, contents.rules, "before_partition", {.folds_constants = true, .removes_dead = true}, placement);
  // The report calls a node by its result.
  if (!placement.rewrites.empty()) assign_names(model);
  options.explains = true;
  placement.composites = claim_composites(model, contents.composites, options);
  return placement;
}

}  // namespace

void fix_shapes_for_targets(Model& model) {
  if (model.dialect == tfl::kDomain) tfl::fix_stored_shapes(model);
}

Placement partition(Model& model, RuleSet& set, const std::string& target,
                    const std::function<void()>& before_outlining) {
  Placement placement = claim(model, set, target, {});
  placement.notes = review_placement(model, set, target, placement.composites.left_out);
  const auto folds = placement.rewrites.find(builtin::kFoldConstants);
  if (const TargetCompiler* compiler = compiler_of(target); compiler != nullptr && folds != placement.rewrites.end()) {
    placement.notes.push_back(
        fmt::format("{} of shape arithmetic or constants folded first, which {} may leave on the CPU; give it the "
                    "result of 'regraft optimize --target {}'",
                    counted(folds->second, "node"), compiler->name, target));
  }
  if (before_outlining) before_outlining();
  outline_claims(model, placement.composites.found);
  placement.regions = outline_regions(model);
  return placement;
}

Placement legalize(Model& model, RuleSet& set, const std::string& target) {
  const RuleSet::Contents& contents = set.load(target);
  if (std::ranges::none_of(contents.composites, has_lowering)) {
    fail("{}: no composite of the target has a lowering\nhelp: write it after '=>', as in a rule", printable(target));
  }
  const auto veto = [](const Match& match) -> std::optional<std::string> {
    if (has_lowering(match.rule)) return std::nullopt;
    return "it has no lowering";
  };
  Placement placement = claim(model, set, target, {.veto = veto});
  // The review takes longer than the rest, and has little to say where nothing is left out.
  if (!placement.composites.left_out.empty()) {
    placement.notes = review_placement(model, set, target, placement.composites.left_out);
  }
  placement.regions = plan_regions(model, placement.composites.found);
  lower_composites(model, placement.composites.found);
  apply_tagged(model, contents.rules, "after_lowering", {}, placement);
  return placement;
}

}  // namespace regraft
