#pragma once

#include "dialects/onnx/file_state.h"

namespace regraft::onnx {

/// Makes an edited model one that ONNX can hold, without changing what it computes: it adds Constant
/// and Identity nodes where a bare value will not do, opset imports and names.
/// Returns the IR version that the file needs.
int64_t prepare_for_writing(Model& model, const FileState& state);

}  // namespace regraft::onnx
