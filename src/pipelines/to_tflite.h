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
  kNever,          ///< The same, for the caller to refuse.
  kQuantizable,    ///< Also those outside TensorFlow's DEFAULT allow-list.
  kLegacyInteger,  ///< Also those outside its LEGACY_INTEGER allow-list.
};

/// From its name on the command line. Throws an `Error` that lists the names.
FlexMode parse_flex_mode(std::string_view name);

struct FlexOperator {
  const Node* node;
  std::string reason;
};

struct TfliteConversion {
  RewriteReport rewrites;

  /// The TensorFlow operators that are left, in the graph's order.
  std::vector<FlexOperator> flex;
};

/// Makes a TFLite model of a frozen graph without calls and control edges. The rules go into `set`.
TfliteConversion convert_to_tflite(Model& model, RuleSet& set, FlexMode mode, RewriteOptions options);

}  // namespace regraft
