#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lang/functions.h"
#include "support/source.h"

// Rules with every name resolved. All pointers lead into the `RuleSet` that compiled them.

namespace regraft {

struct Location {
  const Source* source = nullptr;
  Span span;

  /// What is written there, on one line and safe to print.
  std::string text() const;

  /// As in "my.rules:12".
  std::string file_and_line() const;
};

/// A place in the frame of terms that a rule or a definition has while it runs.
using Slot = int;
inline constexpr Slot kNoSlot = -1;

struct Definition;

struct Expression {
  enum class Kind : uint8_t {
    kLiteral,
    kVariable,    ///< `slot`
    kFunction,    ///< `function` of the children
    kDefinition,  ///< `definition` on the children
    kBuild,       ///< A new node: operator, then operands and attributes. It gives its first result.
    kSeveral,     ///< count, a build: the list of that many results
    kAttribute,   ///< Within a build: `name` = child
    kAttributes,  ///< Within a build: **child
    kSpread,      ///< Among operands or items: child...
    kList,
    kComprehension,  ///< item, list, and perhaps a condition; the variable is `slot`
    kAnd,
    kOr,
    kOrElse,  ///< a ?? b
    kIf,
    kLike,  ///< a build, and the value whose type it takes
  };

  Kind kind = Kind::kLiteral;
  Location location;
  std::vector<Expression> children;
  Term literal;
  Slot slot = kNoSlot;
  const BuiltinFunction* function = nullptr;
  const Definition* definition = nullptr;
  std::string_view name;
};

/// A `let`, or a `where` if it has no slots.
struct Clause {
  Expression expression;
  std::vector<Slot> slots;

  /// The pieces of the text that says why the condition failed.
  std::vector<Expression> reason;
};

/// A `def`. Its arguments go into the first slots.
struct Definition {
  size_t slot_count = 0;
  std::vector<Clause> clauses;
  Expression result;
};

/// What an attribute, or a size in a type, must be.
struct TermPattern {
  /// The first that holds is enough; with none, anything does.
  std::vector<Expression> equal_to;
  std::vector<double> near;
  Slot slot = kNoSlot;

  /// It stands for any number of sizes.
  bool variadic = false;
  Location location;
};

struct Pattern {
  enum class Kind : uint8_t {
    kAny,
    kConstant,
    kAbsent,
    kLiteral,       ///< A constant that equals `literal`, a number or a list
    kNear,          ///< A constant near the number `literal`
    kOperator,      ///< The first result of `op`, or of any operator with `traits` if that is null
    kBind,          ///< child, whose value goes into `slot`
    kBindOperator,  ///< child, whose operator goes into `slot`
    kAlternatives,
    kCall,       ///< callee, then operands; and `attributes`
    kOptional,   ///< Among operands: absent, or child; either goes into `slot`
    kVariadic,   ///< Among operands: any number that match the child; their list goes into `slot`
    kResult,     ///< Result `index` of a node whose first result matches the child
    kTyped,      ///< child, with `dtype` if that is known and `dims` if `has_dims`
    kGuarded,    ///< child, then `clauses`
    kDominates,  ///< parent, path, child
    kInside,     ///< A call of one of the model's functions, and what the function's body returns
    kTest,       ///< child, on a value that passes `test`
  };

  struct AttributePattern {
    std::string_view name;
    TermPattern value;
  };

  Kind kind = Kind::kAny;
  Location location;

  /// A chain such as `Relu+(x)` leads back to itself.
  std::vector<const Pattern*> children;
  Slot slot = kNoSlot;
  Term literal;
  const Op* op = nullptr;
  uint16_t traits = 0;

  /// For `kOperator`, the number of operands if it matters; for `kResult`, the result.
  int index = -1;
  std::vector<AttributePattern> attributes;

  /// The call has `**name`, whose slot is `slot`, or `**_`.
  bool has_rest = false;
  DType dtype = DType::kUnknown;
  bool has_dims = false;
  std::vector<TermPattern> dims;
  std::vector<Clause> clauses;

  /// A condition in the host's language.
  std::function<bool(Value&)> test;
};

/// A `rule`, or a `composite` or query, which need no results.
struct Rule {
  /// The tags that mean something to the engine.
  enum Flag : uint8_t {
    kOnce = 1U << 0U,
    kKeepsType = 1U << 1U,
    kRecomputes = 1U << 2U,
    kOrdered = 1U << 3U,
    kReordersRounding = 1U << 4U,
    kAbstract = 1U << 5U,
    kUnfolded = 1U << 6U,
  };

  /// In the order of `Flag`.
  static constexpr std::string_view kFlagTags[] = {
      "once", "keeps_type", "recomputes", "ordered", "reorders_rounding", "abstract", "unfolded"};

  /// How far up from its root a chain or a dominator can look.
  static constexpr int kUnboundedDepth = 1000;

  std::string name;
  std::string summary;
  std::vector<std::string> tags;
  uint8_t flags = 0;
  Location location;

  std::vector<const Pattern*> roots;
  std::vector<Clause> clauses;
  std::vector<Expression> results;

  /// One for each slot; empty for those that the rule's author did not name.
  std::vector<std::string_view> slot_names;

  /// The most nodes on a path from a root up.
  int depth = 0;

  bool has(Flag flag) const { return (flags & flag) != 0; }

  /// Also sets the tag's flag, if it has one.
  void add_tag(std::string tag);
  bool has_tag(std::string_view tag) const;

  /// Whether `word` is its name or one of its tags.
  bool is_called(std::string_view word) const { return name == word || has_tag(word); }
};

/// Appends those of `more` that `rules` lacks.
void append_new(std::vector<const Rule*>& rules, const std::vector<const Rule*>& more);

}  // namespace regraft
