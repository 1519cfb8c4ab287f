#pragma once

#include <span>

#include "dialects/tflite/custom_operators.h"
#include "dialects/tflite/file_state.h"

namespace regraft::tfl {

/// The operator and the attributes of an operator's record, but for its intermediates. A builtin that is newer
/// than the table is an undescribed operator, as in BUILTIN_300.
DecodedOperator decode_operator(const FileState& state, const Table& record);

/// Fills `graph`. `callees` has, for each subgraph, the function that a composite operator calls it as, or null.
/// The sizes of the inputs hold only where `is_entry`: a loop may pass others than the file declares.
void read_subgraph(const FileState& state, const Table& record, Graph& graph, bool is_entry,
                   std::span<const Function* const> callees);

}  // namespace regraft::tfl
