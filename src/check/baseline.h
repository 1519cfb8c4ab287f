#pragma once

#include <set>
#include <vector>

#include "check/comparison.h"

namespace regraft {

/// What a model computed before it was changed.
class Baseline {
 public:
  struct Run {
    NamedTensors inputs;
    NamedTensors outputs;

    /// The model's graphs that ran: the main one, bodies, and functions, but not the bodies within functions.
    std::set<const Graph*> graphs;
  };

  /// These throw an `Error` that says why the model cannot be evaluated.
  static Baseline on(Model& model, NamedTensors inputs, const RunListener& listener = nullptr);
  static Baseline on_generated_inputs(Model& model, const RunListener& listener = nullptr);

  /// At least one.
  const std::vector<Run>& runs() const { return runs_; }

  /// A model that fails where the original ran differs from it. One with an operator that cannot be
  /// evaluated gets no verdict but an `Error`.
  Comparison compare_with(Model& changed, double tolerance, const RunListener& listener = nullptr) const;

 private:
  explicit Baseline(std::vector<Run> runs) : runs_(std::move(runs)) {}

  std::vector<Run> runs_;
};

/// As in "x: f32[2, 3], mask: i64[2]", safe to print. A long list is cut.
std::string describe(const NamedTensors& tensors);

}  // namespace regraft
