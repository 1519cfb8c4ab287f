#pragma once

#include <algorithm>
#include <string_view>

#include "ir/model.h"

// Composites and regions are functions, which the attributes of their calls tell from others. The names are Relay's.

namespace regraft {

/// Of every composite: the names of its operators, each followed by '_'.
inline constexpr std::string_view kPatternAttribute = "PartitionedFromPattern";

/// Of a composite that has a name: that name.
inline constexpr std::string_view kCompositeAttribute = "Composite";

/// Of a region: its target.
inline constexpr std::string_view kTargetAttribute = "Compiler";

inline bool is_composite(const Function* function) {
  return function != nullptr && std::ranges::count(function->parameters, kPatternAttribute) > 0;
}

inline bool is_region(const Function* function) {
  return function != nullptr && !is_composite(function) &&
         std::ranges::count(function->parameters, kTargetAttribute) > 0;
}

/// Composites of one name differ in a numeric `Function::overload`. A file may join the two with this,
/// so no composite has it in its name.
inline constexpr std::string_view kOverloadSeparator = "__";

}  // namespace regraft
