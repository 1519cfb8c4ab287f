#pragma once

#include <memory>

#include "ir/model.h"
#include "support/source.h"

namespace regraft {

/// Reads the text form (docs/text-form.md) into a sorted and inferred model, which does not refer to
/// `source`. Its dialect must be registered. Throws an `Error` with a caret.
std::unique_ptr<Model> read_text(const Source& source);

}  // namespace regraft
