#pragma once

#include <vector>

#include "dialects/common/semantics.h"

namespace regraft::tfl {

/// IF and WHILE, which run other subgraphs of their model. Inference gives their results the declared dtypes alone.
std::vector<Semantics> control_flow_semantics();

}  // namespace regraft::tfl
