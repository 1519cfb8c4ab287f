#pragma once

#include "check/baseline.h"
#include "check/check.h"
#include "check/progress.h"
#include "engine/observer.h"

namespace regraft {

/// Outlives the change and its rule.
Fault fault_of(const Change& change, int64_t number, std::string difference);

/// Loads the original again and transforms it under the eyes of the listener that `listen` makes for it, until that
/// returns false. Gives the model as it then is.
using ChangeListener = std::function<bool(const Change&)>;
std::unique_ptr<Model> replay(const Transformation& transformation, FunctionRef<ChangeListener(const Model&)> listen);

/// Finds out why the result differs from the baseline, and sets the verdict's `fault` or `other_cause`.
void assign_blame(const Transformation& transformation, const Baseline& baseline, double tolerance, Progress& progress,
                  Verdict& verdict);

}  // namespace regraft
