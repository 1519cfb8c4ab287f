#pragma once

#include <vector>

#include "dialects/tflite/custom_operators.h"
#include "dialects/tflite/file_state.h"

namespace regraft::tfl {

/// The operator and the attributes of an operator's record, but for its intermediates. A builtin that is newer
/// than the table is an undescribed operator, as in BUILTIN_300.
DecodedOperator decode_operator(const FileState& state, const Table& record);

/// What the subgraphs of a file share while they are read.
struct Reading {
  const FileState& state;

  /// For each subgraph, the function that a composite operator calls it as, or null.
  std::vector<const Function*> callees;
  ReadingBudget budget;
};

/// Fills `graph`. The sizes of the inputs hold only where `is_entry`: a loop may pass others than the file declares.
void read_subgraph(Reading& reading, const Table& record, Graph& graph, bool is_entry);

}  // namespace regraft::tfl
