#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "dialects/tflite/table.h"
#include "ir/model.h"

namespace regraft::tfl {

/// A subgraph that operators or signatures know by its number is a function with that name in this domain.
inline constexpr std::string_view kSubgraphDomain = "subgraph";

/// TFLite Micro's notes on compressed weights, whose buffers are shorter than their tensors.
inline constexpr std::string_view kCompressionMetadata = "COMPRESSION_METADATA";

/// The file that a model came from. Without one, every record is null.
struct FileState : FormatState {
  std::shared_ptr<const MappedFile> file;
  Table root{table_schema("Model")};
  std::vector<Table> buffers;
  std::vector<Table> operator_codes;
  bool marks_ranks = false;
  bool writes_resources = false;
  bool is_compressed = false;
  uint64_t fingerprint_when_read = 0;

  /// The table that a `source` stands for. Null if it comes from elsewhere, as from a model of another format.
  Table record(std::string_view source, std::string_view schema) const;

  /// Whether the file keeps any buffer behind its FlatBuffer.
  bool has_buffers_outside() const;
  bool has_metadata(std::string_view name) const;

  /// These throw an `Error` for what lies outside the file.
  FileRange buffer(int64_t index) const;
  std::string_view custom_options(const Table& op) const;
  const Table& operator_code(const Table& op) const;
};

const FileState& state_of(const Model& model);

/// The builtin operator's code in an OperatorCode.
int64_t builtin_code(const Table& operator_code);

/// Changes with any edit that a file would show, and is the same for a copy of the model.
uint64_t fingerprint(const Model& model);

}  // namespace regraft::tfl
