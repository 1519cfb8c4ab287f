#pragma once

#include "dialects/tflite/file_state.h"

namespace regraft::tfl {

/// All elements of a tensor whose record has sparsity parameters. Those that are not stored are 0.
/// Throws an `Error` where the parameters do not fit the shape or the buffer.
Tensor densify(const FileState& state, const Table& record, DType dtype);

}  // namespace regraft::tfl
