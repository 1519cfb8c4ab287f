#pragma once

#include <string>
#include <vector>

#include "check/baseline.h"

namespace regraft {

/// What the runs of an untouched model say nothing about: outputs without a number and, if their inputs were
/// generated, dynamic dimensions that had one size. Safe to print.
std::vector<std::string> coverage_gaps(const Model& model, const Baseline& baseline, bool is_generated);

}  // namespace regraft
