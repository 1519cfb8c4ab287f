#pragma once

#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "dialects/tflite/buffers.h"
#include "dialects/tflite/stored_shapes.h"

namespace regraft::tfl {

/// What the subgraphs of a file in the making share.
struct Assembly {
  /// `model` must be prepared.
  Assembly(const Model& model, std::span<Graph* const> subgraphs);

  /// The index of an operator code. `base` is its record in the old file, or null.
  int64_t operator_code(int64_t builtin, std::string_view custom, int64_t version, const Table& base);

  const FileState& state;
  StoredShapes shapes;
  std::unordered_map<const Graph*, int64_t> subgraph_indices;
  FlatWriter out;
  Buffers buffers;
  std::vector<TableOffset> operator_codes;
  std::map<std::tuple<int64_t, std::string, int64_t>, int64_t> code_indices;

  /// By the id of a value: the index of its tensor in its subgraph, or -1.
  std::vector<int64_t> tensor_indices;
};

TableOffset write_subgraph(Assembly& assembly, const Graph& graph);

}  // namespace regraft::tfl
