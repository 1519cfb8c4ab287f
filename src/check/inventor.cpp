#include "check/inventor.h"

#include "ir/dim_substitution.h"

namespace regraft {
namespace {

constexpr int64_t kMostInventedElements = int64_t{1} << 26;

}  // namespace

bool Inventor::learn(Dim dim, int64_t size) {
  if (is_symbol(dim)) return sizes_.emplace(to_string(dim), size).first->second == size;
  const Dim known = substitute(dim, [this](Dim symbol) {
    const auto found = sizes_.find(to_string(symbol));
    return found != sizes_.end() ? Dim(found->second) : Dim();
  });
  return !known.is_static() || known.is(size);
}

bool Inventor::learn(const Value& value, const Tensor& tensor) {
  if (!value.type.shape) return true;
  if (value.type.rank() != tensor.rank()) return false;
  bool agrees = true;
  for (int64_t axis = 0; axis < tensor.rank(); ++axis)
    agrees &= learn((*value.type.shape)[axis], tensor.extents()[axis]);
  if (!agrees || !value.elements) return agrees;
  for (int64_t i = 0; i < tensor.size(); ++i) agrees &= learn((*value.elements)[i], tensor.integer(i));
  return agrees;
}

int64_t Inventor::free_size(std::optional<int64_t> axis, int64_t rank) {
  if (guess_.extent > 0 && axis == (guess_.axis < 0 ? guess_.axis + rank : guess_.axis)) return guess_.extent;
  return guess_.size > 0 ? guess_.size : small_size(guess_.round, free_sizes_++);
}

Dim Inventor::resolve(Dim dim, std::optional<int64_t> axis, int64_t rank) {
  if (dim.is_unknown()) return free_size(axis, rank);
  return substitute(dim, [&](Dim symbol) {
    const auto [entry, is_new] = sizes_.emplace(to_string(symbol), 0);
    if (is_new) entry->second = free_size(axis, rank);
    return Dim(entry->second);
  });
}

Tensor Inventor::invent(const Value& value) {
  if (value.constant) return value.constant;
  const Type& type = value.type;
  const DType dtype = type.dtype != DType::kUnknown ? type.dtype : guess_.dtype;
  if (dtype == DType::kUnknown || dtype == DType::kC128 || !(type.is_tensor() || type.kind == Type::Kind::kUnknown))
    return {};
  std::optional<Shape> shape = type.shape || !value.declared ? type.shape : value.declared->shape;
  if (!shape && guess_.rank) shape = Shape(*guess_.rank);
  if (!shape) return {};
  for (int64_t axis = 0; axis < std::ssize(*shape); ++axis) {
    Dim& dim = (*shape)[axis];
    dim = resolve(dim, axis, std::ssize(*shape));
    if (!dim.is_static() || dim.value() < 0) return {};
  }
  const Dim count = element_count(*shape);
  const std::optional<Extents> extents = static_extents(*shape);
  if (!extents || !count.is_static() || count.value() > kMostInventedElements) return {};
  const uint64_t seed = uint64_t{value.id()} * InputSampler::kRounds + guess_.round;
  Tensor tensor = random_tensor(value, dtype, *extents, guess_.elements, seed);
  if (!value.elements) return tensor;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if ((*value.elements)[i].is_unknown()) continue;
    const Dim element = resolve((*value.elements)[i], std::nullopt, 0);
    if (!element.is_static()) return {};
    tensor.set_integer(i, element.value());
  }
  return tensor;
}

}  // namespace regraft
