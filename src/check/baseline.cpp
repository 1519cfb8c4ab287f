#include "check/baseline.h"

#include <algorithm>

#include "check/sample_inputs.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

void require_evaluable(Model& model, std::string_view which) {
  const std::string names = list_unevaluable(model);
  if (!names.empty()) fail("{} has operators that cannot be evaluated: {}", which, names);
}

void record(Model& model, Baseline::Run& run, const RunListener& listener) {
  run.outputs = run_model(model, run.inputs, [&](const Node& node) {
    if (&node.graph().model() == &model) run.graphs.insert(&node.graph());
    if (node.callee != nullptr) run.graphs.insert(node.callee->body);
    if (listener) listener(node);
  });
}

/// The first run with elements and no output that is all NaN; failing that, the first that is not all NaN.
std::optional<Baseline::Run> find_run(Model& model, const InputSampler& sampler, int round, const RunListener& listener,
                                      std::string& first_failure) {
  constexpr int kMostIdleRuns = 4;
  std::optional<Baseline::Run> best;
  int idle_runs = 0;
  for (const InputSampler::Recipe& recipe : sampler.recipes(round)) {
    if (idle_runs >= kMostIdleRuns && recipe.elements < InputSampler::Elements::kPositive) continue;
    Baseline::Run run;
    try {
      run.inputs = sampler.make(recipe, round);
      record(model, run, listener);
    } catch (const Error& error) {
      if (first_failure.empty()) {
        first_failure =
            run.inputs.empty() ? error.what() : fmt::format("on {}: {}", describe(run.inputs), error.what());
      }
      continue;
    }
    const auto telling = std::ranges::count_if(run.outputs, says_something, &NamedTensors::value_type::second);
    const auto empty = std::ranges::count_if(run.outputs, [](const auto& output) { return output.second.size() == 0; });
    if (telling > 0 && telling + empty == std::ssize(run.outputs)) return run;
    if (!best && (telling > 0 || empty == std::ssize(run.outputs))) best = std::move(run);
    if (++idle_runs == 2 * kMostIdleRuns) break;
  }
  return best;
}

}  // namespace

Baseline Baseline::on(Model& model, NamedTensors inputs, const RunListener& listener) {
  require_evaluable(model, "the model");
  Run run{std::move(inputs), {}, {}};
  record(model, run, listener);
  return Baseline({std::move(run)});
}

Baseline Baseline::on_generated_inputs(Model& model, const RunListener& listener) {
  require_evaluable(model, "the model");
  const InputSampler sampler(model);
  std::vector<Run> runs;
  std::string first_failure;
  for (int round = 0; round < InputSampler::kRounds; ++round) {
    if (std::optional<Run> run = find_run(model, sampler, round, listener, first_failure))
      runs.push_back(std::move(*run));
  }
  if (runs.empty() && first_failure.empty()) fail("the model gives only NaN on all generated inputs");
  if (runs.empty()) fail("the model fails on all generated inputs; first {}", first_failure);
  return Baseline(std::move(runs));
}

Comparison Baseline::compare_with(Model& changed, double tolerance, const RunListener& listener) const {
  require_evaluable(changed, "the result");
  Comparison all;
  for (const Run& run : runs_) {
    Comparison one;
    try {
      one = compare(run.outputs, run_model(changed, run.inputs, listener), tolerance);
    } catch (const Error& error) {
      one.difference = fmt::format("the result fails where the original ran: {}", error.what());
    }
    all.largest_error = std::max(all.largest_error, one.largest_error);
    if (one.difference)
      return {fmt::format("{} (inputs: {})", *one.difference, describe(run.inputs)), all.largest_error};
  }
  return all;
}

std::string describe(const NamedTensors& tensors) {
  constexpr size_t kMostShown = 6;
  std::string text = tensors.empty() ? "none" : "";
  for (size_t i = 0; i < std::min(tensors.size(), kMostShown); ++i) {
    text +=
        fmt::format("{}{}: {}", i > 0 ? ", " : "", printable(tensors[i].first), to_string(tensors[i].second.type()));
  }
  return tensors.size() > kMostShown ? fmt::format("{} and {} more", text, tensors.size() - kMostShown) : text;
}

}  // namespace regraft
