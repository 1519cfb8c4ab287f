#include "engine/search.h"

#include "engine/decision_tree.h"
#include "engine/transaction.h"
#include "ir/inference.h"

namespace regraft {

void prepare_for_matching(Model& model) {
  for (Graph* graph : model.outermost_graphs()) {
    graph->sort();
    infer(*graph);
  }
}

std::vector<Match> search(Model& model, const Rule& rule) {
  const Rule* rules[] = {&rule};
  const DecisionTree tree(rules);
  const Folder folder(Folder::kDefaultLimit, model.file_size);
  Builder builder(folder, nullptr);
  Evaluator evaluator(builder);
  Matcher matcher(builder, evaluator);
  std::vector<Match> matches;
  std::vector<uint32_t> candidates;
  const auto keep = [&matches](Match& match) {
    matches.push_back(match);
    return true;
  };
  for (const Graph* graph : model.outermost_graphs()) {
    graph->for_each_node([&](Node& node) {
      tree.find(node, candidates);
      if (!candidates.empty()) matcher.match(rule, node, keep);
    });
  }
  return matches;
}

Explanation explain(const Rule& rule, Node& root) {
  const Folder folder(Folder::kDefaultLimit, root.graph().model().file_size);
  Builder builder(folder, nullptr);
  Evaluator evaluator(builder);
  Matcher matcher(builder, evaluator);
  Matcher::Miss miss;
  matcher.explain_into(&miss);
  Explanation result;
  const bool applies = matcher.match(rule, root, [&](Match& match) {
    result.matches = true;
    if (rule.results.empty()) return true;
    const Transaction transaction(match, evaluator.results_of(rule, match.frame), builder, folder);
    if (transaction.refusal() && result.reason.empty()) result.reason = transaction.refusal()->reason;
    return !transaction.refusal();
  });
  if (applies) result.reason.clear();
  if (!result.matches) result.reason = miss.reason.empty() ? "the node has no output" : miss.reason;
  return result;
}

}  // namespace regraft
