#pragma once

#include <string_view>

#include "ir/tensor.h"

namespace regraft {

/// The constant that `text` gives for the input `name`, in the dtype of `type`. It is a number, which fills the shape;
/// a list, as in "1,2,3" or "[1,2,3]", in row-major order; or the path of an .npy or .npz file.
/// Throws an `Error` if it does not fit the type.
Tensor given_tensor(std::string_view text, std::string_view name, const Type& type);

}  // namespace regraft
