#include "check/index_limit.h"

#include <algorithm>
#include <limits>

namespace regraft {
namespace {

constexpr int kDeepestSearch = 8;

struct Lookup {
  std::string_view op;
  uint32_t table;
  uint32_t indices;
};

/// Of all dialects. The axis is an attribute, the third operand, or 0.
constexpr Lookup kLookups[] = {{"Gather", 0, 1},         {"GatherV2", 0, 1},        {"GATHER", 0, 1},
                               {"GatherElements", 0, 1}, {"ScatterElements", 0, 1}, {"EMBEDDING_LOOKUP", 1, 0}};

int64_t axis_of(const Node& node) {
  const std::optional<AttributeValue> attribute = node.attribute("axis");
  if (attribute && std::holds_alternative<int64_t>(*attribute)) return std::get<int64_t>(*attribute);
  const auto operand = node.operand(2) != nullptr ? node.operand(2)->integers() : std::nullopt;
  return operand && operand->size() == 1 ? operand->front() : 0;
}

int64_t limit_at(Use use) {
  const auto* lookup = std::ranges::find(kLookups, use.node->op().name, &Lookup::op);
  if (lookup == std::end(kLookups) || use.operand != lookup->indices) return 0;
  const Value* table = use.node->operand(lookup->table);
  const Shape shape = table != nullptr ? table->type.shape.value_or(Shape()) : Shape();
  const int64_t axis = axis_of(*use.node);
  if (axis < -std::ssize(shape) || axis >= std::ssize(shape)) return 0;
  const Dim size = shape[axis < 0 ? axis + std::ssize(shape) : axis];
  // Of a dynamic axis, only the first element is sure to be there.
  return size.is_static() ? size.value() : 1;
}

bool passes_on(Use use) {
  const Op& op = use.node->op();
  return use.operand == 0 && use.node->result() != nullptr &&
         (op.has(Op::kReshapes) || op.name == "Cast" || op.name == "CAST" || op.name == "Identity");
}

int64_t limit_within(const Value& value, int depth) {
  int64_t least = 0;
  for (const Use use : value.uses()) {
    const int64_t limit = passes_on(use) && depth > 0 ? limit_within(*use.node->result(), depth - 1) : limit_at(use);
    if (limit > 0 && (least == 0 || limit < least)) least = limit;
  }
  return least;
}

}  // namespace

int64_t index_limit(const Value& value) {
  const int64_t limit = limit_within(value, kDeepestSearch);
  const int bits = bit_width(value.type.dtype) - (is_signed_integer(value.type.dtype) ? 1 : 0);
  return bits > 0 && bits < std::numeric_limits<int64_t>::digits ? std::min(limit, int64_t{1} << bits) : limit;
}

}  // namespace regraft
