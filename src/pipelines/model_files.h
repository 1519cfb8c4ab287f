#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "ir/model.h"

// A file's extension picks its format. Every failure is an `Error` that names the file and the cause.

namespace regraft {

std::unique_ptr<Model> load_model(const std::string& path);

/// The dialect of the models that a file of this name holds. Nothing for text, which holds any.
std::optional<std::string_view> dialect_of_format(const std::string& path);

/// Refuses, before any work is done, a path with an unknown extension or in a missing folder.
void check_destination(const std::string& path);

/// A failure leaves what was at `path` whole. Returns the bytes written in all files.
uint64_t save_model(Model& model, const std::string& path);

/// What `load_model(path)` would give after `save_model(model, path)`, without touching that file.
std::unique_ptr<Model> saved_copy(Model& model, const std::string& path);

}  // namespace regraft
