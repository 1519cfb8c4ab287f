#pragma once

#include <optional>
#include <string>
#include <vector>

#include "check/interpreter.h"

namespace regraft::diff {

/// How far apart an output of the two models was, over all runs.
struct OutputGap {
  std::string name;  ///< In the first model.

  /// Between two elements. Infinite if only one is finite, or if the outputs cannot be subtracted and are not equal.
  double largest_difference = 0;

  /// As `Comparison::largest_error`.
  double largest_error = 0;
  bool agrees = true;
};

/// Whether two models compute the same. All text is safe to print.
struct Results {
  /// Why there is no answer; then the rest is empty.
  std::optional<std::string> not_compared;

  /// The first disagreement.
  std::optional<std::string> difference;

  /// The inputs of each run.
  std::vector<std::string> runs;

  /// What the runs say nothing about.
  std::vector<std::string> not_covered;

  /// Of the outputs that both have.
  std::vector<OutputGap> outputs;
};

/// Makes constants of the inputs that have defaults and are no inputs of `other`, and returns their number.
int64_t freeze_unshared_defaults(Model& model, const Model& other);

/// Evaluates both on `inputs`, which have the first one's names, or else on generated ones. Inputs and outputs
/// correspond as `pair_names` has it. Throws an `Error` if `inputs` do not fit the first model.
Results compare_results(Model& a, Model& b, const std::optional<NamedTensors>& inputs, double tolerance);

/// What a user of the models would notice, and no region shows: opsets, and the order of inputs and outputs.
std::vector<std::string> interface_notes(const Model& a, const Model& b);

}  // namespace regraft::diff
