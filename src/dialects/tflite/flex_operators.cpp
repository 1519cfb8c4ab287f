#include "dialects/tflite/flex_operators.h"

#include <protozero/exception.hpp>

#include "dialects/tf/record_reader.h"
#include "dialects/tf/record_writer.h"
#include "dialects/tflite/flexbuffer_map.h"
#include "support/error.h"

namespace regraft::tfl {
namespace {

constexpr std::string_view kPrefix = "Flex";

}  // namespace

std::optional<DecodedOperator> decode_flex(std::string_view code, std::string_view options) {
  if (!code.starts_with(kPrefix)) return std::nullopt;
  const std::vector<std::string_view> parts = read_string_vector(options);
  if (parts.size() != 2) return std::nullopt;
  try {
    tf::NodeDef node = tf::read_node_def(parts[1]);
    // The runtime goes by the name in the options, whatever the code says.
    if (node.op->name != parts[0]) return std::nullopt;
    return DecodedOperator{node.op, std::move(node.attributes)};
  } catch (const Error&) {
    return std::nullopt;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

EncodedOperator encode_flex(const Node& node) {
  const std::string parts[] = {node.op().name, tf::write_node_def(node)};
  return {std::string(kPrefix) + node.op().name, write_string_vector(parts)};
}

}  // namespace regraft::tfl
