#pragma once

#include <optional>

#include "dialects/tflite/custom_operators.h"

// A Flex operator is a TensorFlow operator in a TFLite file. Its custom code is "Flex" and the operator's name, and
// its options are a FlexBuffer vector of two strings: that name, and a NodeDef.

namespace regraft::tfl {

/// Nothing for any other custom operator, and for options that are damaged. The result points into `options`.
std::optional<DecodedOperator> decode_flex(std::string_view code, std::string_view options);

/// For a node of the `tf` dialect.
EncodedOperator encode_flex(const Node& node);

}  // namespace regraft::tfl
