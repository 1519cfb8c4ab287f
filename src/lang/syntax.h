#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/source.h"

namespace regraft {

/// A pattern or an expression as written; no name in it is resolved yet. `docs/rules.md` has the grammar.
struct Syntax {
  enum class Kind : uint8_t {
    kName,           ///< `text`
    kNumber,         ///< `text`, perhaps with a sign
    kString,         ///< `text`, unescaped
    kList,           ///< items
    kCall,           ///< callee, arguments; `text` is "", "?" or "+"
    kKeyword,        ///< `text` = child
    kRest,           ///< **child
    kSpread,         ///< child...
    kResult,         ///< child.`text`
    kApproximately,  ///< ~child
    kOptional,       ///< An operand that may be absent, and otherwise matches the child
    kBind,           ///< `text` @ child
    kAlternatives,   ///< child | child | ...
    kTyped,          ///< child: `text`[dims], with the dims as a second child if there are any
    kWhere,          ///< condition, and perhaps a reason
    kLet,            ///< names, then the value
    kInside,         ///< child { child }
    kGuarded,        ///< pattern, clauses
    kOperator,       ///< `text` on one or two children
    kIf,             ///< condition, then, else
    kIndex,          ///< list, index
    kSlice,          ///< list, begin, end
    kComprehension,  ///< item, list, and perhaps a condition; `text` is the variable
    kLike,           ///< child: like child
  };

  Kind kind = Kind::kName;
  Span span;
  std::string text;
  std::vector<Syntax> children;

  bool is_name(std::string_view name) const { return kind == Kind::kName && text == name; }
};

struct Declaration {
  enum class Kind : uint8_t { kDialect, kImport, kRule, kComposite, kPattern, kDef };

  Kind kind = Kind::kRule;
  Syntax name;
  std::vector<Syntax> tags;
  std::vector<Syntax> parameters;
  std::vector<Syntax> patterns;
  std::vector<Syntax> clauses;
  std::vector<Syntax> results;

  /// The comment just above it, on one line.
  std::string summary;
};

}  // namespace regraft
