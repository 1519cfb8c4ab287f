#pragma once

#include <memory>
#include <string>

#include "ir/dialect.h"
#include "ir/model.h"

namespace regraft::tfl {

inline constexpr std::string_view kDomain = "tfl";

/// TFLite's builtin operators, under the name "tfl". Register it before reading a model.
const Dialect& dialect();

/// Maps and verifies the file, and reads no weight. Throws an `Error` that names the file and the cause.
std::unique_ptr<Model> read_file(const std::string& path);

/// Copies the file that an unchanged model came from, and otherwise builds a new one. Operators of other
/// dialects become custom operators. A failure leaves what was at `path` whole. Returns the bytes written.
uint64_t write_file(Model& model, const std::string& path);

/// Gives each open size of an input, in any signature, the value that the file stores for it, or 1, as runtimes and
/// compilers for microcontrollers do. The results of operators that have no inference, such as custom
/// ones, get their stored shapes too. Infers the model anew if there was any of either.
void fix_stored_shapes(Model& model);

}  // namespace regraft::tfl
