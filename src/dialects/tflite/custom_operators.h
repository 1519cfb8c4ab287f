#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

// A custom code "D.name" is the operator `name` of the domain or dialect D, and any other is one of the domain
// "custom". Options that are a FlexBuffer map are attributes; others are the string `custom_options`.

namespace regraft::tfl {

struct DecodedOperator {
  const Op* op;
  std::vector<Attribute> attributes;
};

struct EncodedOperator {
  std::string code;
  std::string options;
};

DecodedOperator decode_custom(std::string_view code, std::string_view options);

/// Throws an `Error`, which does not name the node, if a file cannot hold it.
EncodedOperator encode_custom(const Node& node);

const Op& op_of_code(std::string_view code);
std::string code_of_op(const Op& op);

}  // namespace regraft::tfl
