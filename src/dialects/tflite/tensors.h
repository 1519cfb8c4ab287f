#pragma once

#include <optional>
#include <string>

#include "dialects/tflite/table.h"
#include "ir/tensor.h"

// A file's tensors as types and constants.

namespace regraft::tfl {

/// The member of the schema's TensorType, if it has one for `dtype`.
std::optional<int64_t> tensor_type_of(DType dtype);

/// These throw an `Error` for a record that contradicts itself. Sizes that the signature leaves open are unknown.
std::shared_ptr<const Quantization> read_quantization(const Table& tensor);
Shape read_shape(const Table& tensor);

/// Old files do not mark ranks, and have none that is unknown. Resources and variants are opaque.
Type read_type(const Table& tensor, bool file_marks_ranks);

/// Strings are stored as their count, the place where each starts and where the last ends, and their text.
Tensor read_strings(std::string_view bytes, const Extents& extents);
std::string stored_strings(const Tensor& strings);

}  // namespace regraft::tfl
