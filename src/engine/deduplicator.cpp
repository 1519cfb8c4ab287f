#include "engine/deduplicator.h"

#include <algorithm>
#include <array>
#include <utility>

#include "support/hash.h"

namespace regraft {
namespace {

constexpr uint64_t kBeginningSize = 256;

/// Touching a mapping can add megabytes around that place to the resident memory.
constexpr uint64_t kLargestMapped = uint64_t{64} << 10U;

/// A larger splat is not expanded just to be compared.
constexpr uint64_t kLargestSplat = uint64_t{1} << 20U;

uint64_t address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

template <typename T>
uint64_t hash_items(const std::vector<T>& items, uint64_t seed) {
  return hash_bytes(std::as_bytes(std::span(items)), seed);
}

uint64_t hash_attribute(const Attribute& attribute) {
  const uint64_t seed = hash_text(attribute.name);
  if (const auto* integer = std::get_if<int64_t>(&attribute.value))
    return hash_word(static_cast<uint64_t>(*integer), seed);
  if (const auto* real = std::get_if<double>(&attribute.value))
    return hash_bytes(std::as_bytes(std::span(real, 1)), seed);
  if (const auto* integers = std::get_if<std::vector<int64_t>>(&attribute.value)) return hash_items(*integers, seed);
  return seed;
}

/// More than two operands do not commute to the last bit. Nor do strings, which an unknown dtype may be.
bool commutes(const Node& node) {
  const DType dtype = node.result() != nullptr ? node.result()->type.dtype : DType::kUnknown;
  return node.op().has(Op::kCommutative) && node.operands().size() == 2 && dtype != DType::kUnknown &&
         dtype != DType::kString;
}

uint64_t hash_node(const Node& node) {
  uint64_t hash = hash_word(address(&node.op()), address(&node.graph()));
  if (commutes(node)) {
    hash += hash_word(address(node.operand(0)), 0) + hash_word(address(node.operand(1)), 0);
  } else {
    for (const Value* operand : node.operands().first(node.operand_count())) hash = hash_word(address(operand), hash);
  }
  for (const Attribute& attribute : node.attributes) hash += hash_attribute(attribute);
  return hash;
}

bool same_computation(const Node& a, const Node& b) {
  // A result's dtype and quantization may be all that tells two conversions apart.
  const auto same_encoding = [](const Value* x, const Value* y) {
    return x == nullptr || y == nullptr ? x == y : equal(x->type, y->type) != Answer::kNo;
  };
  const auto is_shared = [&b](const Attribute& attribute) {
    const AttributeValue* other = b.find_attribute(attribute.name);
    return other != nullptr && identical(attribute.value, *other);
  };
  const bool swapped = commutes(a) && commutes(b) && a.operand(0) == b.operand(1) && a.operand(1) == b.operand(0);
  return b.is_attached() && &a.op() == &b.op() && &a.graph() == &b.graph() &&
         (swapped ||
          std::ranges::equal(a.operands().first(a.operand_count()), b.operands().first(b.operand_count()))) &&
         std::ranges::equal(a.results(), b.results(), same_encoding) && a.attributes.size() == b.attributes.size() &&
         std::ranges::all_of(a.attributes, is_shared) && a.marks == b.marks;
}

uint64_t hash_type(const Value& constant) {
  return hash_items(constant.constant.extents(),
                    hash_word(static_cast<uint64_t>(constant.type.dtype), address(&constant.graph())));
}

uint64_t hash_beginning(const Tensor& tensor, uint64_t seed) {
  const FileRange* range = tensor.file_range();
  if (range != nullptr && range->size > kLargestMapped) {
    std::array<std::byte, kBeginningSize> beginning;
    range->file->read(range->offset, beginning);
    return hash_bytes(beginning, seed);
  }
  const auto bytes = range != nullptr
                         ? std::as_bytes(std::span(range->file->contents().substr(range->offset, range->size)))
                         : tensor.bytes();
  return hash_bytes(bytes.first(std::min<size_t>(bytes.size(), kBeginningSize)), seed);
}

bool same_constant(const Value& a, const Value& b) {
  return !b.is_erased() && &a.graph() == &b.graph() && a.type == b.type && identical(a.constant, b.constant);
}

bool same_elements(const Value& a, const Value& b) {
  return !b.is_erased() && &a.graph() == &b.graph() && a.type == b.type && a.elements == b.elements;
}

/// Keeps `candidate` in `entry` unless that holds a twin, which it then returns.
template <typename T>
T* twin_or_keep(T*& entry, T& candidate, bool (*same)(const T&, const T&)) {
  if (entry != nullptr && entry != &candidate && same(candidate, *entry)) return entry;
  entry = &candidate;
  return nullptr;
}

}  // namespace

Node* Deduplicator::twin_node(Node& node) {
  if (node.op().effect != Effect::kPure || node.view == Node::View::kOpaque || node.has_control_edges()) return nullptr;
  Node*& entry = nodes_[hash_node(node)];
  Node* twin = twin_or_keep(entry, node, same_computation);
  if (twin != nullptr && node.precedes(*twin)) entry = &node;
  return twin;
}

Value* Deduplicator::twin_constant(Value& constant) {
  const Tensor& tensor = constant.constant;
  if (tensor.dtype() == DType::kString || (tensor.is_splat() && tensor.byte_size() > kLargestSplat)) return nullptr;
  const bool is_short = tensor.byte_size() <= kBeginningSize;
  if (tensor.deferred_depth() > 0 && !is_short) return nullptr;
  Beginning& beginning = beginnings_[hash_beginning(tensor, hash_type(constant))];
  if (is_short) return twin_or_keep(beginning.first, constant, same_constant);
  if (beginning.first == nullptr) beginning.first = &constant;
  if (beginning.first == &constant) return nullptr;
  if (!std::exchange(beginning.is_hashed, true) && !beginning.first->is_erased()) twin_by_all_bytes(*beginning.first);
  return twin_by_all_bytes(constant);
}

Value* Deduplicator::twin_by_all_bytes(Value& constant) {
  BlockHash hash(hash_type(constant));
  constant.constant.for_each_block([&hash](const Tensor& block) {
    hash.add(block.bytes());
    return true;
  });
  return twin_or_keep(constants_[hash.value()], constant, same_constant);
}

Value* Deduplicator::twin_by_elements(Value& value) {
  if (!value.elements || !value.type.shape || std::ranges::any_of(*value.elements, &Dim::is_unknown)) return nullptr;
  uint64_t hash = hash_word(static_cast<uint64_t>(value.type.dtype), address(&value.graph()));
  for (const Dim dim : *value.type.shape) hash = hash_word(dim.hash(), hash);
  for (const Dim element : *value.elements) hash = hash_word(element.hash(), hash);
  Value*& entry = shapes_[hash];
  Value* twin = twin_or_keep(entry, value, same_elements);
  if (twin != nullptr && value.producer()->precedes(*twin->producer())) entry = &value;
  return twin;
}

}  // namespace regraft
