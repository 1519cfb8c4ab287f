#include "dialects/tf/ops/semantics.h"

namespace regraft::tf {

std::vector<Semantics> semantics() { return {}; }

}  // namespace regraft::tf
