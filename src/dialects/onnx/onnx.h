#pragma once

#include <memory>
#include <string>

#include "ir/dialect.h"
#include "ir/model.h"

namespace regraft::onnx {

/// ONNX's standard operators, under the name "onnx". Register it before reading a model.
const Dialect& dialect();

/// Maps the file and reads no weight. Throws an `Error` that names the file and the cause.
std::unique_ptr<Model> read_file(const std::string& path);

/// Writes the model, and its external data if it has any, so that a failure leaves what was at
/// `path` whole. Gives names to values that need them. Returns the bytes written in all files.
uint64_t write_file(Model& model, const std::string& path);

}  // namespace regraft::onnx
