#include "check/blame.h"

#include <algorithm>

#include "check/rewrite_check.h"
#include "lang/rule.h"

namespace regraft {
namespace {

/// No `Error`, which a pipeline might catch.
struct Stopped : std::exception {};

class Investigation {
 public:
  Investigation(const Transformation& transformation, const Baseline& baseline, double tolerance, Progress& progress,
                int64_t rewrites)
      : transformation_(transformation),
        baseline_(baseline),
        tolerance_(tolerance),
        progress_(progress),
        rewrites_(rewrites) {}

  /// The first rewrite that changes its own results on the baseline's inputs.
  std::optional<Fault> find_by_own_results() {
    progress_.begin("Looking for the rewrite at fault");
    std::vector<Scenario> scenarios;
    std::optional<Fault> fault;
    replay(transformation_, [&](const Model& model) {
      for (const Baseline::Run& run : baseline_.runs()) scenarios.emplace_back(model, run.inputs, std::nullopt);
      return [&](const Change& change) {
        const int64_t number = std::ssize(errors_) + 1;
        progress_.show("rewrite", number, rewrites_);
        const RewriteVerdict verdict = check_in_scenarios(change, scenarios, tolerance_);
        errors_.push_back(verdict.obstacle.empty() ? std::optional(verdict.comparison.largest_error) : std::nullopt);
        if (verdict.comparison.difference) fault = fault_of(change, number, *verdict.comparison.difference);
        return !fault;
      };
    });
    return fault;
  }

  /// Whether the outputs differ after so many rewrites.
  bool differs_after(int64_t count) {
    progress_.begin(fmt::format("Running the model after rewrite {} of {}", count, rewrites_));
    const std::unique_ptr<Model> model = stop_before(count + 1);
    int64_t nodes = 0;
    try {
      transformation_.inline_calls(*model);
      const auto show = [&](const Node&) { progress_.show("node", ++nodes, 0); };
      return baseline_.compare_with(*model, tolerance_, show).difference.has_value();
    } catch (const Error&) {
      // An operator that lives only between two rewrites may have no evaluation.
      return false;
    }
  }

  /// A rewrite before which the outputs agree and after which they do not. Requires that for all of them together.
  Fault find_by_bisection() {
    int64_t good = 0;
    int64_t bad = rewrites_;
    while (bad - good > 1) {
      const int64_t middle = good + (bad - good) / 2;
      (differs_after(middle) ? bad : good) = middle;
    }
    stop_before(bad);
    next_.difference = "the outputs agree before it, and differ after it";
    if (const std::optional<double> error = bad <= std::ssize(errors_) ? errors_[bad - 1] : std::nullopt) {
      next_.difference += fmt::format(
          "; its own results are within the tolerance (error {:.2g}), so the model magnifies or adds up small errors",
          *error);
    }
    return next_;
  }

 private:
  /// Leaves the rewrite of this number, if there is one, in `next_`.
  std::unique_ptr<Model> stop_before(int64_t number) {
    int64_t seen = 0;
    return replay(transformation_, [&](const Model&) {
      return [&](const Change& change) {
        if (++seen == number) next_ = fault_of(change, number, "");
        return seen < number;
      };
    });
  }

  const Transformation& transformation_;
  const Baseline& baseline_;
  double tolerance_;
  Progress& progress_;
  int64_t rewrites_;

  /// For each rewrite that could be checked alone, the largest error of its results.
  std::vector<std::optional<double>> errors_;
  Fault next_;
};

}  // namespace

Fault fault_of(const Change& change, int64_t number, std::string difference) {
  Fault fault{number, std::string(change.name), "", 0, {}, std::move(difference)};
  if (change.rule != nullptr && change.rule->location.source != nullptr) {
    const Location& location = change.rule->location;
    fault.file = location.source->name();
    fault.line = location.source->line(location.span);
  }
  std::vector<const Node*> nodes(change.old_nodes.begin(), change.old_nodes.end());
  std::ranges::stable_sort(nodes, {}, &Node::rank);
  for (const Node* node : nodes) fault.nodes.push_back({std::string(label(*node)), operator_name(*node)});
  return fault;
}

std::unique_ptr<Model> replay(const Transformation& transformation, FunctionRef<ChangeListener(const Model&)> listen,
                              const ChangeListener& on_draft) {
  std::unique_ptr<Model> model = transformation.load_again();
  // The first time, too, the transformation met a model that was sorted and inferred.
  model->graph().sort();
  infer(model->graph());
  const ChangeListener listener = listen(*model);
  const auto pass_on = [&](const Change& change) {
    const ChangeListener& hearer = &change.graph().model() == model.get() ? listener : on_draft;
    if (hearer && !hearer(change)) throw Stopped();
  };
  const ChangeObserver observer(pass_on);
  try {
    transformation.apply_again(*model);
  } catch (const Stopped&) {
    return model;
  }
  return model;
}

void assign_blame(const Transformation& transformation, const Baseline& baseline, double tolerance, Progress& progress,
                  Verdict& verdict) {
  Investigation investigation(transformation, baseline, tolerance, progress, verdict.rewrites);
  verdict.fault = investigation.find_by_own_results();
  if (verdict.fault) return;
  if (!investigation.differs_after(verdict.rewrites)) {
    verdict.other_cause = "the results agree until the model is written and read back";
  } else if (investigation.differs_after(0)) {
    verdict.other_cause = "the results differ before the first rewrite";
  } else {
    verdict.fault = investigation.find_by_bisection();
  }
}

void trace_to_rule(const Transformation& transformation, double tolerance, Fault& fault) {
  int64_t done = 0;
  const auto count = [&](const Model&) { return [&](const Change&) { return ++done < fault.number; }; };
  replay(transformation, count, [&](const Change& draft) {
    if (done + 1 < fault.number || draft.rule == nullptr || draft.rule->has(Rule::kAbstract)) return true;
    const std::optional<std::string> difference = check_in_isolation(draft, tolerance).comparison.difference;
    if (difference) fault = fault_of(draft, fault.number, *difference);
    return !difference;
  });
}

}  // namespace regraft
