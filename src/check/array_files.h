#pragma once

#include <string>

#include "check/interpreter.h"

// Tensors in .npz files. An element type that NumPy lacks travels as f32, i8 or u8.

namespace regraft {

/// The file's arrays, each in its input's dtype if NumPy lacks that. Throws an `Error` that names the file.
NamedTensors load_inputs(const std::string& path, const Model& model);

/// The array of an .npy file; of an .npz file, the only one or else that called `name`.
Tensor load_array(const std::string& path, std::string_view name);

/// A name that occurs twice is written once.
void save_arrays(const std::string& path, const NamedTensors& tensors);

}  // namespace regraft
