#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/rewriter.h"
#include "lang/rule_set.h"

namespace regraft {

/// Which TensorFlow operators stay as they are in a TFLite model, for the Flex delegate to run.
enum class FlexMode : uint8_t {
  kBuiltin,        ///< Those without a builtin.
  kNever,          ///< None: such an operator is an error.
  kQuantizable,    ///< Also those outside TensorFlow's DEFAULT allow-list.
  kLegacyInteger,  ///< Also those outside its LEGACY_INTEGER allow-list.
};

/// From its name on the command line. Throws an `Error` that lists the names.
FlexMode parse_flex_mode(std::string_view name);

struct FlexOperator {
  const Node* node;
  std::string reason;
};

/// Makes a TFLite model of a frozen graph without calls, and returns the TensorFlow operators that are left in it.
/// The rules go into `set`, and what they did into `report`. Throws an `Error` that lists what Flex cannot run either.
std::vector<FlexOperator> convert_to_tflite(Model& model, RuleSet& set, FlexMode mode, const RewriteOptions& options,
                                            RewriteReport& report);

}  // namespace regraft
