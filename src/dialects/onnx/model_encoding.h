#pragma once

#include <string>

#include "dialects/onnx/tensor_writer.h"

namespace regraft::onnx {

/// A model that is ready to be encoded.
struct PreparedModel {
  explicit PreparedModel(Model& edited);

  const Model& model;

  /// Empty for a model that no ONNX file gave.
  const FileState& state;

  /// Whether its structure, names and declarations are as they were read.
  bool is_unedited;
  int64_t ir_version;
};

struct Encoding {
  Encoder model;
  Encoder data;
};

/// `location` is what the model calls its data file.
Encoding encode(const PreparedModel& prepared, Placement placement, const std::string& location = {});

}  // namespace regraft::onnx
