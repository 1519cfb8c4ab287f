#include "ir/op.h"

namespace regraft {

const AttributeSpec* Op::find_attribute(std::string_view attribute) const {
  for (const AttributeSpec& spec : attributes) {
    if (spec.name == attribute) return &spec;
  }
  return nullptr;
}

std::string Op::qualified_name(std::string_view within) const { return domain == within ? name : domain + "." + name; }

}  // namespace regraft
