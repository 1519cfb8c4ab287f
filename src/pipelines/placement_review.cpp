#include "pipelines/placement_review.h"

#include <fmt/core.h>

#include <map>
#include <unordered_map>

#include "engine/search.h"
#include "pipelines/rescues.h"
#include "support/text.h"

namespace regraft {
namespace {

/// As in "GATHER (2), MEAN (1)".
std::string tally(std::span<const Node* const> nodes) {
  std::map<std::string, int64_t> counts;
  for (const Node* node : nodes) ++counts[operator_name(*node)];
  std::string text;
  for (const auto& [name, count] : counts) add_item(text, fmt::format("{} ({})", printable(name), count));
  return text;
}

/// By id: whether a rescue would replace the node.
std::vector<bool> rescued_nodes(Model& model, std::span<const Rule* const> rescues) {
  std::vector<bool> rescued(model.node_id_limit());
  for (const Rule* rule : rescues) {
    for (const Match& match : search(model, *rule)) {
      if (!explain(*rule, *match.roots[0]->producer()).reason.empty()) continue;
      for (const MatchedNode& each : match.nodes) rescued[each.node->id()] = true;
    }
  }
  return rescued;
}

}  // namespace

std::vector<std::string> review_placement(Model& model, RuleSet& set, const std::string& target,
                                          std::span<LeftOut> left_out) {
  const TargetCompiler* compiler = compiler_of(target);
  if (compiler == nullptr || compiler->dialect != model.dialect) return {};
  const std::vector<LeftOut> rejected =
      claim_composites(model, set.load(std::string(compiler->composites)).composites, {.explains = true}).left_out;
  const std::vector<bool> rescued =
      rejected.empty() ? std::vector<bool>() : rescued_nodes(model, rescues_for(set, target, model.dialect));
  std::unordered_map<const Node*, const LeftOut*> verdicts;
  for (const LeftOut& entry : rejected) verdicts.emplace(entry.node, &entry);

  for (LeftOut& entry : left_out) {
    const auto found = verdicts.extract(entry.node);
    if (found.empty()) {
      entry.reason += fmt::format(". {} accepts it", compiler->name);
      continue;
    }
    const LeftOut& verdict = *found.mapped();
    entry.reason += fmt::format(". {} rejects it as well", compiler->name);
    if (verdict.rule != nullptr) entry.reason += fmt::format(" ({})", verdict.reason);
    if (rescued[entry.node->id()]) entry.reason += fmt::format(", but 'optimize --target {}' rewrites it", target);
  }

  std::vector<const Node*> others, helped;
  for (const LeftOut& entry : rejected) {
    if (verdicts.contains(entry.node)) others.push_back(entry.node);
    if (rescued[entry.node->id()]) helped.push_back(entry.node);
  }
  std::vector<std::string> notes;
  if (!others.empty()) {
    notes.push_back(fmt::format("{} rejects what regraft places: {}; 'regraft partition --target {}' says why",
                                compiler->name, tally(others), compiler->composites));
  }
  if (!helped.empty()) {
    notes.push_back(fmt::format("'regraft optimize --target {}' rewrites these so that {} accepts them: {}", target,
                                compiler->name, tally(helped)));
  }
  return notes;
}

}  // namespace regraft
