#pragma once

#include <cstddef>
#include <cstdint>

namespace regraft::kernels {

/// Writes the row-major matrix `source`, of `rows` by `columns`, as one of `columns` by `rows`.
/// The two must not overlap.
void transpose(const void* source, void* target, int64_t rows, int64_t columns, size_t element_size);

}  // namespace regraft::kernels
