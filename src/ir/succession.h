#pragma once

#include "ir/graph.h"

namespace regraft {

/// Gives `heir`, which is new, the name, the declaration and the uses of `old`.
inline void succeed(Value& old, Value& heir) {
  heir.name = old.name;
  heir.declared = old.declared;
  heir.declaration_source = old.declaration_source;
  heir.is_protected = old.is_protected;
  old.replace_uses_with(heir);
}

}  // namespace regraft
