#include "ir/calls.h"

namespace regraft {

void infer_call(Inference& /*call*/) {}

}  // namespace regraft
