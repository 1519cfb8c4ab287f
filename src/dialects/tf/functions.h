#pragma once

#include "ir/model.h"

namespace regraft::tf {

/// Replaces each PartitionedCall of a function in the file's library by that function's body, and leaves the
/// graph unsorted. A model from another format stays as it is. Throws an `Error` for a damaged function and for calls
/// that never end.
void inline_calls(Model& model);

}  // namespace regraft::tf
