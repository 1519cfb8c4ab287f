#pragma once

#include "lang/rule.h"

namespace regraft {

/// The most nodes on a path from the root of `pattern` up, or `Rule::kUnboundedDepth`.
int depth_of(const Pattern& pattern);

/// The slots that `pattern` binds to values, each once.
std::vector<Slot> value_slots(const Pattern& pattern);

/// Whether `earlier` has no conditions and provably matches wherever `later` does.
bool hides(const Rule& earlier, const Rule& later);

}  // namespace regraft
