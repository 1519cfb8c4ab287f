#pragma once

#include <string>
#include <vector>

#include "engine/matcher.h"
#include "ir/model.h"

namespace regraft {

/// Sorts and infers all graphs of the model, as matching requires.
void prepare_for_matching(Model& model);

/// The first match of `rule` at each node that has one, in all graphs of a prepared model, in their order.
/// The model does not change.
std::vector<Match> search(Model& model, const Rule& rule);

struct Explanation {
  bool matches = false;

  /// The test that failed or, if the rule matches, why the engine would decline it. Empty if neither.
  std::string reason;
};

Explanation explain(const Rule& rule, Node& root);

}  // namespace regraft
