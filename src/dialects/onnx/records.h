#pragma once

#include <optional>
#include <string_view>

#include "dialects/onnx/file_state.h"
#include "ir/tensor.h"

// Decoding of the messages that hold no graph. It throws an `Error` that does not name the file,
// or a `protozero::exception`.

namespace regraft::onnx {

/// A TensorProto, with its elements still where they are.
struct TensorRecord {
  explicit TensorRecord(std::string_view message);

  std::string_view record;
  std::string_view name;
  DType dtype = DType::kUnknown;
  Extents extents;

  /// The elements as `Tensor` lays them out, if the record holds them so in one piece.
  std::optional<std::string_view> plain_data;
  bool is_segment = false;

  bool is_external = false;
  std::string_view location;
  std::string_view offset;
  std::string_view length;

  /// Requires external data whose file is open.
  FileRange external_range(const FileState& state) const;

  /// Null for a dtype that is newer than this program and for a segment of a tensor.
  Tensor tensor(const FileState& state) const;
};

/// The dense equivalent of a SparseTensorProto, which is computed when it is loaded. Null as for `TensorRecord`.
Tensor dense_view(std::string_view sparse_record, const FileState& state);

/// Reads a TypeProto. A size that is negative or a placeholder, such as "?", is unknown.
Type read_type(std::string_view record);

/// An AttributeProto's name and value. One that holds graphs or tensors is opaque, and has their records here.
struct AttributeRecord {
  explicit AttributeRecord(std::string_view record);

  std::string_view name;
  AttributeValue value = OpaqueAttribute{};
  std::optional<std::string_view> tensor;
  std::vector<std::string_view> graphs;
};

}  // namespace regraft::onnx
