#include "check/check.h"

#include <algorithm>
#include <map>

#include "check/blame.h"
#include "check/coverage_gaps.h"
#include "check/rewrite_check.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr const char* kHelp = "\nhelp: leave out --check";
constexpr const char* kHelpWithInputs = "\nhelp: supply real inputs with --inputs, or leave out --check";

bool has_random_node(const Model& model) {
  bool found = false;
  for (const Graph* graph : model.outermost_graphs())
    graph->for_each_node([&found](const Node& node) { found |= node.op().effect == Effect::kRandom; });
  return found;
}

/// One for each round; empty where no inputs can be generated, so that a scenario makes up those that it can.
std::vector<NamedTensors> first_generated_inputs(const Model& model) {
  std::vector<NamedTensors> sets(InputSampler::kRounds);
  try {
    const InputSampler sampler(model);
    for (int round = 0; round < InputSampler::kRounds; ++round)
      sets[round] = sampler.make(sampler.recipes(round)[0], round);
  } catch (const Error&) {
    sets.assign(InputSampler::kRounds, {});
  }
  return sets;
}

class Check {
 public:
  Check(const Transformation& transformation, const std::optional<NamedTensors>& inputs, double tolerance)
      : transformation_(transformation), inputs_(inputs), tolerance_(tolerance) {}

  Verdict run(Model& model) {
    const bool is_evaluable = unevaluable_operators(model).empty() || inline_calls_in_copy();
    record_baseline(inlined_ ? *inlined_ : model, is_evaluable);
    transform(model);
    if (!verdict_.fault) compare_results(model);
    if (verdict_.fault && verdict_.fault->file.empty()) trace_to_rule(transformation_, tolerance_, *verdict_.fault);
    for (const auto& [kind, count] : unchecked_) {
      verdict_.not_covered.push_back(
          fmt::format("{} by {}: {}", counted(count, "rewrite"), printable(kind.first), kind.second));
    }
    if (verdict_.runs.empty() && verdict_.rewrites_alone == 0 && (verdict_.rewrites > 0 || inputs_may_help_))
      throw Uncheckable(obstacle_ + (inputs_may_help_ ? kHelpWithInputs : kHelp));
    if (!obstacle_.empty()) verdict_.not_covered.insert(verdict_.not_covered.begin(), "the whole model: " + obstacle_);
    return std::move(verdict_);
  }

 private:
  /// Shows the progress of the runs of `model`.
  RunListener listener_for(const Model& model, std::string task) {
    progress_.begin(std::move(task));
    const Graph& main = model.graph();
    int64_t total = 0;
    for ([[maybe_unused]] const Node& node : main) ++total;
    return [this, &main, total, done = int64_t{0}](const Node& node) mutable {
      if (&node.graph() == &main) done = &node == &*main.begin() ? 1 : done + 1;
      progress_.show("node", done, total);
    };
  }

  /// Keeps the copy if that can be evaluated.
  bool inline_calls_in_copy() {
    try {
      inlined_ = transformation_.load_again();
      transformation_.inline_calls(*inlined_);
      if (unevaluable_operators(*inlined_).empty()) return true;
    } catch (const Error&) {
      // A damaged function is no obstacle to checking the rewrites around its call.
    }
    inlined_.reset();
    return false;
  }

  void record_baseline(Model& model, bool is_evaluable) {
    const RunListener listener = listener_for(model, "Running the original");
    try {
      if (inputs_) require_fitting_inputs(model, *inputs_);
    } catch (const Error& error) {
      throw Uncheckable(error.what());
    }
    try {
      baseline_ = inputs_ ? Baseline::on(model, *inputs_, listener) : Baseline::on_generated_inputs(model, listener);
    } catch (const Error& error) {
      obstacle_ = error.what();
      // An operator such as a dropout turns out to be random only as it runs.
      const bool blames_inputs = is_evaluable && !has_random_node(model);
      if (blames_inputs && inputs_) throw Uncheckable(obstacle_);
      inputs_may_help_ = blames_inputs;
      return;
    }
    verdict_.not_covered = coverage_gaps(model, *baseline_, !inputs_);
  }

  void start_scenarios(const Model& model) {
    std::vector<NamedTensors> sets;
    for (size_t i = 0; baseline_ && i < baseline_->runs().size(); ++i) sets.push_back(baseline_->runs()[i].inputs);
    if (!baseline_) sets = inputs_ ? std::vector<NamedTensors>(1, *inputs_) : first_generated_inputs(model);
    scenarios_.clear();
    for (const NamedTensors& set : sets)
      scenarios_.emplace_back(model, set, Guess{.round = static_cast<int>(scenarios_.size())});
    progress_.begin("Checking rewrites");
  }

  bool has_run(const Graph& graph) const {
    const auto reaches = [&graph](const Baseline::Run& run) { return run.graphs.contains(&graph); };
    return baseline_ && std::ranges::any_of(baseline_->runs(), reaches);
  }

  void transform(Model& model) {
    start_scenarios(model);
    const auto listener = [&](const Change& change) {
      if (&change.graph().model() != &model) return;
      ++verdict_.rewrites;
      if (!verdict_.fault && !has_run(change.graph())) check_alone(change, verdict_.rewrites);
    };
    const ChangeObserver observer(listener);
    transformation_.apply(model);
    scenarios_.clear();
  }

  void check_alone(const Change& change, int64_t number) {
    progress_.show("rewrite", number, 0);
    RewriteVerdict alone = check_in_scenarios(change, scenarios_, tolerance_);
    if (!alone.obstacle.empty()) alone = check_in_isolation(change, tolerance_);
    if (!alone.obstacle.empty()) {
      ++unchecked_[{std::string(change.name), alone.obstacle}];
      return;
    }
    ++verdict_.rewrites_alone;
    verdict_.largest_error = std::max(verdict_.largest_error, alone.comparison.largest_error);
    if (!alone.comparison.difference) return;
    verdict_.difference = "a rewrite changes the results of its own subgraph";
    verdict_.fault = fault_of(change, number, *alone.comparison.difference);
  }

  /// Evaluates the model as it comes back from a file, so that the writer is checked too.
  void compare_results(Model& model) {
    if (!baseline_) return;
    std::unique_ptr<Model> saved = transformation_.saved_copy(model);
    Comparison comparison;
    try {
      transformation_.inline_calls(*saved);
      comparison = baseline_->compare_with(*saved, tolerance_, listener_for(*saved, "Running the result"));
    } catch (const Error& error) {
      obstacle_ = error.what();
    }
    saved.reset();
    if (!obstacle_.empty()) return check_all_alone();
    for (const Baseline::Run& run : baseline_->runs()) verdict_.runs.push_back(describe(run.inputs));
    verdict_.largest_error = std::max(verdict_.largest_error, comparison.largest_error);
    verdict_.difference = comparison.difference;
    if (verdict_.difference) assign_blame(transformation_, *baseline_, tolerance_, progress_, verdict_);
  }

  void check_all_alone() {
    verdict_ = {.rewrites = verdict_.rewrites};
    unchecked_.clear();
    replay(transformation_, [this](const Model& copy) {
      start_scenarios(copy);
      return [this, number = int64_t{0}](const Change& change) mutable {
        check_alone(change, ++number);
        return !verdict_.fault;
      };
    });
  }

  const Transformation& transformation_;
  const std::optional<NamedTensors>& inputs_;
  double tolerance_;
  Progress progress_;
  std::unique_ptr<Model> inlined_;
  std::optional<Baseline> baseline_;

  /// Why the whole model is not compared.
  std::string obstacle_;
  bool inputs_may_help_ = false;
  std::vector<Scenario> scenarios_;

  /// How many rewrites could not be checked, by name and obstacle.
  std::map<std::pair<std::string, std::string>, int64_t> unchecked_;
  Verdict verdict_;
};

}  // namespace

std::string Fault::place() const { return file.empty() ? "built in" : fmt::format("{}:{}", printable(file), line); }

Verdict check_transformation(Model& model, const Transformation& transformation,
                             const std::optional<NamedTensors>& inputs, double tolerance) {
  return Check(transformation, inputs, tolerance).run(model);
}

}  // namespace regraft
