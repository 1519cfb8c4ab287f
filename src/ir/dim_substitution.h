#pragma once

#include "ir/dim.h"
#include "support/function_ref.h"

namespace regraft {

/// Whether `dim` is one symbol, with or without a name, and nothing more.
bool is_symbol(Dim dim);

/// `dim` with each symbol replaced by what `replacement` gives for it.
Dim substitute(Dim dim, FunctionRef<Dim(Dim symbol)> replacement);

}  // namespace regraft
