#include "pipelines/fuse.h"

namespace regraft {

fuse::FusionOptions fusion_options(RuleSet& set, const RuleChoice& choice, bool fuses_all) {
  RuleChoice all = choice;
  all.files.insert(all.files.end(), {"epilogue-lowering", "access-topology"});
  Stage lowering;
  Stage normalizing;
  Stage consuming;
  Stage refusing;
  for (const Rule* rule : unskipped_rules(set, all)) {
    if (fuses_all && rule->has_tag("gain")) continue;
    Stage& stage = !rule->has(Rule::kAbstract) ? lowering : rule->has_tag("refuse") ? refusing : consuming;
    stage.rules.push_back(rule);
    // Each node is reduced while its operands still have their dtypes, which a spider takes from them.
    if (&stage == &consuming && !rule->has_tag("spider")) normalizing.rules.push_back(rule);
  }
  return {.lowering = {lowering}, .analysis = {normalizing, consuming, refusing}, .all = fuses_all};
}

}  // namespace regraft
