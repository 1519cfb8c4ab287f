#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "ir/model.h"
#include "support/mapped_file.h"

namespace regraft::onnx {

/// The bytes that a model was read from, and the files of its external data.
class FileState : public FormatState {
 public:
  std::string_view contents;

  /// Keeps `contents` alive.
  std::shared_ptr<const void> owner;

  /// Null for a model that was read from memory.
  std::shared_ptr<const MappedFile> file;

  /// By location, as the model spells it.
  std::map<std::string_view, std::shared_ptr<const MappedFile>> data_files;

  /// Where those `Value::data_source` records start that are SparseTensorProtos.
  std::set<const char*> sparse_records;

  int64_t ir_version = 0;

  /// The model's `fingerprint` when it was read.
  uint64_t fingerprint_when_read = 0;

  /// Where these bytes lie in `file`, if they do.
  std::optional<FileRange> range_of(std::string_view bytes) const;

  /// Adds to `data_files`. Throws an `Error` if the file cannot be read, or lies outside the model's folder.
  void open_data_file(std::string_view location);
};

/// Changes with the model's structure, names and declarations, but not by inference.
uint64_t fingerprint(const Model& model);

}  // namespace regraft::onnx
