#pragma once

#include <map>
#include <optional>

#include "check/rule_tester/case.h"

namespace regraft::tester {

struct Recipe;

/// Builds valid graphs in the form of a rule's patterns. Whether its conditions hold is left to chance.
class Generator {
 public:
  explicit Generator(const Subject& subject);

  /// Nothing if this attempt came to no valid graph.
  std::optional<Case> generate(Dice& dice, bool is_small);

 private:
  class Attempt;

  const Recipe* recipe_of(const Op& op);

  const Subject& subject_;

  /// What a pattern that names no operator chooses from.
  std::vector<const Op*> operators_;
  std::map<const Op*, const Recipe*> recipes_;
};

}  // namespace regraft::tester
