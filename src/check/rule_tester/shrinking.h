#pragma once

#include "check/rule_tester/case.h"

namespace regraft::tester {

/// Lower for a case that is easier to read.
int64_t complexity(const Case& sample);

/// A simpler case on which the rule fails too.
Case shrunk(Case counterexample, const Subject& subject);

}  // namespace regraft::tester
