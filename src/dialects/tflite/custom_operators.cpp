#include "dialects/tflite/custom_operators.h"

#include <algorithm>

#include "dialects/tf/tf.h"
#include "dialects/tflite/file_state.h"
#include "dialects/tflite/flex_operators.h"
#include "dialects/tflite/flexbuffer_map.h"
#include "dialects/tflite/tflite.h"
#include "support/error.h"

namespace regraft::tfl {
namespace {

constexpr std::string_view kCustomDomain = "custom";
constexpr std::string_view kRawOptions = "custom_options";

/// Their operators have other spellings in a file, or none.
bool is_reserved(std::string_view domain) {
  return domain == kDomain || domain == kCustomDomain || domain == kSubgraphDomain || domain == "onnx" ||
         domain == tf::kDomain;
}

}  // namespace

const Op& op_of_code(std::string_view code) {
  const size_t dot = code.rfind('.');
  const bool has_domain = dot != std::string_view::npos && dot > 0 && !is_reserved(code.substr(0, dot));
  return has_domain ? resolve_op(code.substr(0, dot), code.substr(dot + 1)) : resolve_op(kCustomDomain, code);
}

std::string code_of_op(const Op& op) { return op.domain == kCustomDomain ? op.name : op.domain + '.' + op.name; }

DecodedOperator decode_custom(std::string_view code, std::string_view options) {
  if (std::optional<DecodedOperator> flex = decode_flex(code, options)) return *std::move(flex);
  DecodedOperator decoded{&op_of_code(code), {}};
  if (options.empty()) return decoded;
  decoded.attributes = read_map(options).value_or(std::vector<Attribute>());
  if (decoded.attributes.empty() || std::ranges::count(decoded.attributes, kRawOptions, &Attribute::name) > 0) {
    decoded.attributes = {{std::string(kRawOptions), std::string(options)}};
  }
  return decoded;
}

EncodedOperator encode_custom(const Node& node) {
  const Op& op = node.op();
  if (op.domain == tf::kDomain) return encode_flex(node);
  if (is_reserved(op.domain) && op.domain != kCustomDomain) fail("TFLite has no such operator");
  const auto* raw = std::get_if<std::string>(node.find_attribute(kRawOptions));
  if (raw != nullptr && node.attributes.size() > 1) fail("it has '{}' and other attributes too", kRawOptions);
  if (raw != nullptr) return {code_of_op(op), *raw};
  return {code_of_op(op), node.attributes.empty() ? "" : write_map(node.attributes)};
}

}  // namespace regraft::tfl
