#pragma once

#include "ir/inference.h"

namespace regraft {

/// Infers a node that has a `callee`, through the function's body with the call's attributes.
void infer_call(Inference& call);

}  // namespace regraft
