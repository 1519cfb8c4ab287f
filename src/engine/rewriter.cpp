#include "engine/rewriter.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "engine/decision_tree.h"
#include "engine/deduplicator.h"
#include "engine/observer.h"
#include "engine/transaction.h"
#include "ir/dialect.h"
#include "ir/inference.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

/// Beyond one generation for each node, which a rule that walks along the whole graph needs.
constexpr int64_t kSpareGenerations = 1000;
constexpr int64_t kRewritesPerNode = 50;
constexpr int64_t kSpareRewrites = 10000;

/// How far back the journal is searched for the rules of a cycle.
constexpr size_t kCycleWindow = 200;

bool has_several_roots(const Rule* rule) { return rule->roots.size() > 1; }

bool is_protected(const Value* value) { return value != nullptr && value->is_protected; }

/// Whether `stage` is `earlier` with more rules after those, so that what `earlier` left needs only them.
bool extends(const Stage& stage, const Stage& earlier) {
  const auto switches = [](const Stage& each) {
    return std::tie(each.folds_constants, each.merges_duplicates, each.inlines_branches);
  };
  return switches(stage) == switches(earlier) && std::ranges::none_of(stage.rules, has_several_roots) &&
         std::ranges::mismatch(earlier.rules, stage.rules).in1 == earlier.rules.end();
}

class Rewriter {
 public:
  Rewriter(Model& model, const RewriteOptions& options)
      : model_(model),
        options_(options),
        original_nodes_(static_cast<int64_t>(model.node_id_limit())),
        folder_(options.fold_limit, model.file_size),
        duplicates_(model.node_id_limit()) {}

  void run(const Stage& stage) {
    stage_ = &stage;
    const DecisionTree tree(stage.rules);
    tree_ = &tree;
    settled_rules_ = extends(stage, previous_) ? previous_.rules.size() : 0;
    int depth = 1;
    for (const Rule* rule : stage.rules) depth = std::max(depth, rule->depth);
    // Patterns can look into functions, which therefore come first.
    for (const Function& function : model_.functions) run(*function.body, depth);
    run(model_.graph(), depth);
    is_first_stage_ = false;
    previous_ = stage;
  }

  RewriteReport finish() {
    std::erase_if(report_.unfolded, [](const auto& entry) { return !entry.second.first->is_attached(); });
    std::erase_if(report_.invalid, [](const auto& entry) { return !entry.second.first->is_attached(); });
    return std::move(report_);
  }

 private:
  void run(Graph& graph, int depth) {
    if (is_first_stage_) {
      graph.sort();
      infer_inputs(graph);
    }
    if (stage_->removes_dead && !previous_.removes_dead) remove_dead(graph);
    if (stage_->merges_duplicates && !previous_.merges_duplicates) merge_constants(graph);
    // A further root lies ahead of the sweep, and may come to match without a change near the first.
    const bool looks_ahead = std::ranges::any_of(stage_->rules, has_several_roots);
    if (looks_ahead && is_first_stage_) graph.for_each_node([this](Node& node) { update_facts(node); });
    size_t rewrites = 0;
    do {
      rewrites = report_.journal.size();
      worklist_.start(graph, depth);
      while (worklist_.sweep(graph, [this](Node& node) { visit(node); })) {
      }
    } while (looks_ahead && rewrites != report_.journal.size());
  }

  void remove_dead(Graph& graph) {
    graph.for_each_node([this](Node& node) {
      for (Graph* body : node.bodies()) release_constants(*body);
      if (editor_.erase_if_dead(node) && !node.op().has(Op::kLiteral)) record(builtin::kRemoveDead, node);
    });
    release_constants(graph);
  }

  void release_constants(const Graph& graph) {
    for (Value* constant : graph.constants()) editor_.release(*constant);
  }

  void merge_constants(const Graph& graph) {
    for (Value* constant : graph.constants()) merge_constant(*constant);
    for (const Node& node : graph) {
      for (const Graph* body : node.bodies()) merge_constants(*body);
    }
  }

  void merge_constant(Value* constant) {
    if (constant != nullptr && constant->producer() == nullptr && constant->constant) merge_constant(*constant);
  }

  void merge_constant(Value& constant) {
    if (constant.is_erased() || constant.is_output() || constant.is_protected) return;
    if (Value* twin = duplicates_.twin_constant(constant); twin != nullptr && !twin->is_output())
      replace(constant, *twin);
  }

  void replace(Value& old, Value& with) {
    const Editor::Replacement replacement{&old, &with};
    editor_.replace({&replacement, 1});
  }

  void visit(Node& node) {
    update_facts(node);
    const size_t settled = worklist_[node].is_disturbed ? 0 : settled_rules_;
    const bool is_free =
        settled == 0 && !node.has_control_edges() && std::ranges::none_of(node.results(), is_protected);
    if (is_free && ((stage_->inlines_branches && inline_branch(node)) || (stage_->folds_constants && fold(node)) ||
                    (stage_->merges_duplicates && merge(node)))) {
      return;
    }
    for (size_t first = settled; node.is_attached() && apply_rules(node, first);) first = 0;
  }

  void update_facts(Node& node) {
    const Worklist::State state = worklist_[node];
    if (state.is_inferred && !state.is_stale) return;
    worklist_[node].is_inferred = true;
    worklist_[node].is_stale = false;
    const size_t values = model_.value_id_limit();
    if (state.is_inferred) {
      const bool refined = infer_further(node);
      for (const Value* result : node.results()) {
        if (refined && result != nullptr) worklist_.touch_users(*result, true);
      }
    } else if (auto problem = infer(node)) {
      report_.invalid[node.id()] = {&node, *std::move(problem)};
    }
    for (const Graph* body : node.bodies()) {
      worklist_[node].has_bodies = true;
      body->for_each_node([this](const Node& inner) {
        worklist_[inner].is_inferred = true;
        worklist_[inner].has_bodies = !inner.bodies().empty();
        worklist_.touch(inner);
      });
      if (stage_->merges_duplicates && model_.value_id_limit() != values) merge_constants(*body);
    }
    // Presenting a node may have turned attributes into new constants.
    if (stage_->merges_duplicates && model_.value_id_limit() != values) merge_operands(node, values);
  }

  /// Merges the constant operands that were made since there were `values` values.
  void merge_operands(const Node& node, size_t values) {
    for (size_t i = 0; i < node.operands().size(); ++i) {
      if (node.operand(i) != nullptr && node.operand(i)->id() >= values) merge_constant(node.operand(i));
    }
  }

  bool inline_branch(Node& node) {
    const bool can_choose = node.op().chosen_body != nullptr && node.view != Node::View::kOpaque;
    Graph* body = can_choose ? node.op().chosen_body(node) : nullptr;
    if (body == nullptr || body->outputs().size() != node.results().size()) return false;
    const std::vector<Value*> constants = body->constants();
    announce(builtin::kInlineBranches, std::array{&node}, {}, node.results(), body->outputs());
    editor_.inline_body(node, *body);
    record(builtin::kInlineBranches, node);
    for (Value* constant : constants) {
      if (stage_->merges_duplicates) merge_constant(constant);
    }
    return true;
  }

  bool fold(Node& node) {
    Folder::Result folded = folder_.fold(node);
    if (folded.outcome != Folder::Outcome::kFolded) {
      if (folded.outcome != Folder::Outcome::kNotConstant) report_.unfolded[node.id()] = {&node, folded.outcome};
      for (const Value* operand : node.operands()) {
        if (folded.outcome == Folder::Outcome::kTooLarge && operand != nullptr) worklist_.watch_uses(*operand, node);
      }
      return false;
    }
    replacements_.clear();
    for (Value* result : node.results()) {
      if (result == nullptr) continue;
      Tensor& tensor = folded.tensors[result->result_index()];
      replacements_.push_back({result, &node.graph().make_constant(std::move(tensor), result->type.quantization)});
    }
    if (!node.op().has(Op::kLiteral))
      announce({builtin::kFoldConstants, nullptr, std::array{&node}, {}, replacements_});
    editor_.replace(replacements_);
    if (!node.op().has(Op::kLiteral)) record(builtin::kFoldConstants, node);
    for (const Editor::Replacement& replacement : replacements_) {
      if (stage_->merges_duplicates) merge_constant(*replacement.with);
    }
    return true;
  }

  /// Of two twins the earlier stays. Returns whether `node` went.
  bool merge(Node& node) {
    Value* result = node.results().size() == 1 ? node.result() : nullptr;
    const bool is_pure = node.op().effect == Effect::kPure && result != nullptr;
    Value* twin_value = is_pure ? duplicates_.twin_by_elements(*result) : nullptr;
    Node* twin = twin_value != nullptr ? twin_value->producer() : duplicates_.twin_node(node);
    if (twin == nullptr || twin->has_control_edges()) return false;
    const bool stays = node.precedes(*twin);
    replacements_.clear();
    for (size_t i = 0; i < node.results().size(); ++i) {
      Editor::Replacement replacement{node.result(i), twin_value != nullptr ? twin_value : twin->result(i)};
      if (stays) std::swap(replacement.old, replacement.with);
      if (replacement.old == nullptr || replacement.old->uses().empty()) continue;
      // An identity to keep an output's name would be a twin again.
      const Op& op = replacement.old->producer()->op();
      const bool is_identity = op.dialect != nullptr && &op == &op.dialect->identity();
      if (replacement.old->is_protected || (is_identity && Editor::needs_identity(*replacement.old, *replacement.with)))
        return false;
      replacements_.push_back(replacement);
    }
    if (replacements_.empty()) return false;
    announce({builtin::kMergeDuplicates, nullptr, std::array{&node, twin}, {}, replacements_});
    record(builtin::kMergeDuplicates, stays ? *twin : node);
    editor_.replace(replacements_);
    return !node.is_attached();
  }

  bool apply_rules(Node& node, size_t first) {
    tree_->find(node, candidates_);
    for (const uint32_t index : candidates_) {
      if (index < first) continue;
      const Rule& rule = *stage_->rules[index];
      if ((options_.once || rule.has(Rule::kOnce)) &&
          (node.id() >= original_nodes_ || applied_once_.contains(once_key(rule, node))))
        continue;
      if (matcher_.match(rule, node, [this](Match& match) { return apply(match); })) return true;
    }
    return false;
  }

  std::pair<const Rule*, uint32_t> once_key(const Rule& rule, const Node& node) const {
    return {options_.once ? nullptr : &rule, node.id()};
  }

  bool apply(Match& match) {
    const Rule& rule = *match.rule;
    Node& root = *match.roots[0]->producer();
    const std::vector<Term> results =
        rule.results.empty() ? options_.replacer(match, builder_) : evaluator_.results_of(rule, match.frame);
    if (results.empty()) return false;
    Transaction transaction(match, results, builder_, folder_);
    if (const auto& refusal = transaction.refusal()) {
      const auto earlier = report_.declines.find(rule.name);
      if (earlier == report_.declines.end() || (refusal->is_mistake && !earlier->second.is_mistake)) {
        report_.declines[rule.name] = {&rule, &root, refusal->reason, refusal->is_mistake};
      }
      return false;
    }
    stop_if_endless(root);
    transaction.commit(editor_, worklist_);
    report_.journal.push_back({rule.name, &rule, &root, transaction.old_nodes(), transaction.new_nodes()});
    if (options_.once || rule.has(Rule::kOnce)) applied_once_.insert(once_key(rule, root));
    for (Value* constant : transaction.new_constants()) {
      if (stage_->merges_duplicates) merge_constant(*constant);
    }
    return true;
  }

  void stop_if_endless(const Node& root) {
    if (worklist_[root].generation <= original_nodes_ + kSpareGenerations &&
        std::ssize(report_.journal) <= original_nodes_ * kRewritesPerNode + kSpareRewrites) {
      return;
    }
    std::set<std::string> rules;
    for (const JournalEntry& entry : std::span(report_.journal).last(std::min(kCycleWindow, report_.journal.size()))) {
      if (entry.rule != nullptr)
        rules.insert(fmt::format("\n  {} ({})", printable(entry.name), entry.rule->location.file_and_line()));
    }
    std::string list;
    for (const std::string& rule : rules) list += rule;
    fail(
        "rewriting does not end; after {} rewrites, these rules still feed each other:{}\n"
        "help: leave one out with --skip, add a condition that the result does not meet, or tag a rule [once]",
        report_.journal.size(), list);
  }

  void record(std::string_view name, Node& node) { report_.journal.push_back({name, nullptr, &node, {}, {}}); }

  Model& model_;
  const RewriteOptions& options_;
  int64_t original_nodes_;
  Folder folder_;
  Worklist worklist_;
  Editor editor_{worklist_, folder_};
  Builder builder_{folder_, &worklist_};
  Evaluator evaluator_{builder_};
  Matcher matcher_{builder_, evaluator_};
  Deduplicator duplicates_;
  RewriteReport report_;

  const Stage* stage_ = nullptr;
  const DecisionTree* tree_ = nullptr;
  bool is_first_stage_ = true;
  Stage previous_;

  /// So many of the first rules, and the engine's own rewrites, have nothing to do at an undisturbed node.
  size_t settled_rules_ = 0;
  std::set<std::pair<const Rule*, uint32_t>> applied_once_;
  std::vector<uint32_t> candidates_;
  std::vector<Editor::Replacement> replacements_;
};

}  // namespace

std::string Decline::warning() const {
  return rule->location.source->diagnostic(rule->location.span, "not applied: " + reason, "", "warning");
}

std::map<std::string_view, int64_t> RewriteReport::counts() const {
  std::map<std::string_view, int64_t> result;
  for (const JournalEntry& entry : journal) ++result[entry.name];
  return result;
}

std::set<std::string> RewriteReport::undoings(std::span<const Rule* const> given) const {
  std::set<std::string> warnings;
  if (given.empty()) return warnings;
  const std::set<const Rule*> is_given(given.begin(), given.end());
  // For each node that stems from a given rule's replacement, the rewrite that began it.
  std::map<const Node*, const JournalEntry*> origins;
  for (const JournalEntry& entry : journal) {
    const auto builds = [&entry](const Op& op) {
      return std::ranges::any_of(entry.new_nodes, [&op](const Node* node) { return &node->op() == &op; });
    };
    const JournalEntry* origin = is_given.contains(entry.rule) && !builds(entry.root->op()) ? &entry : nullptr;
    if (const auto found = origins.find(entry.root); found != origins.end() && !is_given.contains(entry.rule))
      origin = found->second;
    if (origin == nullptr) continue;
    for (const Node* node : entry.new_nodes) origins[node] = origin;
    if (!builds(origin->root->op())) continue;
    warnings.insert(fmt::format("{0} builds {1} again where {2} replaced it; to keep your rule's result, skip {0}",
                                entry.name, printable(origin->root->op().name), printable(origin->name)));
  }
  return warnings;
}

RewriteReport rewrite(Model& model, std::span<const Stage> stages, const RewriteOptions& options) {
  Rewriter rewriter(model, options);
  for (const Stage& stage : stages) rewriter.run(stage);
  return rewriter.finish();
}

}  // namespace regraft
