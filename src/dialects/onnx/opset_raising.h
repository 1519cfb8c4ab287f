#pragma once

#include "ir/model.h"

namespace regraft::onnx {

/// Moves the model and its functions to a later opset of the standard domain, with the same results. Throws an
/// `Error`, after which the model is of no use, for an earlier or unknown opset and for a node that cannot follow.
void raise_opset(Model& model, int64_t opset);

}  // namespace regraft::onnx
