#include "dialects/tflite/ops/semantics.h"

namespace regraft::tfl {

std::vector<Semantics> semantics() { return {}; }

}  // namespace regraft::tfl
