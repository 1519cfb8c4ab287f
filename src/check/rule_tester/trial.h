#pragma once

#include <string>

#include "check/rule_tester/case.h"

namespace regraft::tester {

struct Trial {
  enum class Kind : uint8_t {
    kIdle,          ///< The rule did not fire.
    kInconclusive,  ///< It did, but nothing could be compared.
    kAgrees,
    kDiffers,
  };

  Kind kind = Kind::kIdle;

  /// What differs, or why nothing was compared.
  std::string reason = {};

  /// Null unless the rule fired.
  std::shared_ptr<Model> rewritten = nullptr;
};

/// Applies the rule to a settled case, and compares the results on its inputs and on `draws` other ones.
/// If they differ, the case gets the inputs on which they do.
Trial try_case(Case& sample, const Subject& subject, Dice& dice, int draws);

}  // namespace regraft::tester
