#pragma once

#include "check/baseline.h"
#include "check/check.h"
#include "check/progress.h"
#include "engine/observer.h"

namespace regraft {

/// Outlives the change and its rule.
Fault fault_of(const Change& change, int64_t number, std::string difference);

/// Returns whether the transformation may go on.
using ChangeListener = std::function<bool(const Change&)>;

/// Loads the original again, transforms it until a listener stops that, and gives the model as it then is.
/// `listen` makes the listener for that model; `on_draft` hears of the changes to any other.
std::unique_ptr<Model> replay(const Transformation& transformation, FunctionRef<ChangeListener(const Model&)> listen,
                              const ChangeListener& on_draft = nullptr);

/// Finds out why the result differs from the baseline, and sets the verdict's `fault` or `other_cause`.
void assign_blame(const Transformation& transformation, const Baseline& baseline, double tolerance, Progress& progress,
                  Verdict& verdict);

/// A rewrite without a rule, such as a fusion, may have been prepared by rules on a scratch copy. If one of those
/// is wrong, it takes the blame.
void trace_to_rule(const Transformation& transformation, double tolerance, Fault& fault);

}  // namespace regraft
