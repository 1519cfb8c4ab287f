#pragma once

#include <string>
#include <vector>

#include "lang/syntax.h"

namespace regraft {

/// Parses a rule file. After an error, which is appended to `errors`, it goes on at the next declaration.
std::vector<Declaration> parse_rule_file(const Source& source, std::vector<std::string>& errors);

/// Parses a rule without a name, whose replacement may be left out. Throws an `Error`.
Declaration parse_query(const Source& source);

}  // namespace regraft
