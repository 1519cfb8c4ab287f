#pragma once

#include <memory>
#include <string>

#include "ir/dialect.h"
#include "ir/model.h"

namespace regraft::onnx {

/// ONNX's standard operators, under the name "onnx". Register it before reading a model.
const Dialect& dialect();

/// Maps the file and reads no weight. Throws an `Error` that names the file and the cause.
/// Nodes are in the file's order, which may not be sorted.
std::unique_ptr<Model> read_file(const std::string& path);

/// Reads a serialized ModelProto. It may not have external data, for it has no folder.
std::unique_ptr<Model> read_bytes(std::string bytes);

/// Writes the model, and its external data if it has any, so that a failure leaves what was at
/// `path` whole. Gives names to values that need them. Returns the bytes written in all files.
uint64_t write_file(Model& model, const std::string& path);

/// The model as a serialized ModelProto that holds all of its data. Throws an `Error` past 2 GB.
std::string write_bytes(Model& model);

}  // namespace regraft::onnx
