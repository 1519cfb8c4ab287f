#pragma once

#include <memory>
#include <string>

#include "ir/dialect.h"
#include "ir/model.h"

namespace regraft::tf {

inline constexpr std::string_view kDomain = "tf";

/// TensorFlow's operators, under the name "tf". Register it before reading a model.
const Dialect& dialect();

/// Maps a binary GraphDef and reads no weight. Throws an `Error` that names the file and the cause.
/// Nodes are in the file's order, which may not be sorted. The outputs are the sinks.
std::unique_ptr<Model> read_file(const std::string& path);

/// A failure leaves what was at `path` whole. Returns the bytes written.
uint64_t write_file(Model& model, const std::string& path);

}  // namespace regraft::tf
