#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/matcher.h"
#include "engine/outline.h"
#include "ir/model.h"

namespace regraft {

struct CompositeOptions {
  /// Go on each call, beside or in place of those of ir/composite.h. None may hold a graph.
  std::vector<Attribute> attributes;

  /// Sees each match that would be claimed, in the unchanged graph, and returns a printable reason to refuse it.
  /// The matcher then tries other ways to match. If it throws, the model is as it was.
  std::function<std::optional<std::string>(const Match&)> veto;

  /// Whether to fill `Composites::left_out`, which runs the rules' conditions again.
  bool explains = false;
};

struct Composite {
  const Rule* rule;

  /// Its nodes keep their operators and names once they are erased.
  Fragment fragment;

  /// Null until it is outlined.
  Node* call = nullptr;

  /// If the rule has a right side: the match, and what that side gives for it, detached from the graph.
  Match match = {};
  std::vector<Term> lowering = {};
};

/// A node that is in no composite, and that does more than store a constant.
struct LeftOut {
  const Node* node;

  /// The composite that came closest; null if none has the operator.
  const Rule* rule;

  /// Safe to print.
  std::string reason;
};

/// Both lists are in the order of the graphs and their nodes.
struct Composites {
  std::vector<Composite> found;
  std::vector<LeftOut> left_out;
};

/// Each rule in turn claims all the matches that it can, from the outputs up. A match is refused if it overlaps a
/// claim, has an inner value that is needed outside, closes a cycle, or has a lowering that cannot replace it.
/// It works in bodies and functions too, but not within composites and regions, and only sorts and infers the model.
/// Throws an `Error` for a name that is taken by a dialect.
Composites claim_composites(Model& model, std::span<const Rule* const> rules, const CompositeOptions& options = {});

/// Turns claims into calls of new functions, and leaves the model sorted.
///
/// A call's operator is the rule's name, in the domain "composite" if the name has none; a nameless rule gives
/// "composite.pattern". Its operands are the match's leaves, each once, and then whatever else the nodes read, but for
/// the constants that go into the function: those that are small, or have no other user. Its results are all those of
/// the root nodes.
void outline_claims(Model& model, std::span<Composite> composites);

/// Both steps.
Composites outline_composites(Model& model, std::span<const Rule* const> rules, const CompositeOptions& options = {});

}  // namespace regraft
