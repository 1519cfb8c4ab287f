#pragma once

namespace regraft {

/// Call it before reading a model or a rule. A second call does nothing.
void register_builtin_dialects();

}  // namespace regraft
