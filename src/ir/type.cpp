#include "ir/type.h"

#include <fmt/format.h>

#include <algorithm>

namespace regraft {
namespace {

template <typename T>
bool same_pointee(const std::shared_ptr<const T>& a, const std::shared_ptr<const T>& b) {
  return a == b || (a && b && *a == *b);
}

/// A number beats an expression over the inputs, which beats a nameless symbol, which beats nothing.
int quality(Dim dim) {
  if (dim.is_static()) return 3;
  if (dim.is_unknown()) return 0;
  return dim.newer_than(0) ? 1 : 2;
}

std::string to_string(const Quantization& quantization) {
  if (quantization.scales.size() == 1 && quantization.zero_points.size() == 1) {
    return fmt::format("{{scale = {}, zero_point = {}}}", quantization.scales[0], quantization.zero_points[0]);
  }
  return fmt::format("{{scale = [{}], zero_point = [{}], axis = {}}}", fmt::join(quantization.scales, ", "),
                     fmt::join(quantization.zero_points, ", "), quantization.axis);
}

}  // namespace

Dim element_count(std::span<const Dim> shape) {
  Dim numbers = 1;
  Dim symbols = 1;
  for (const Dim dim : shape) {
    Dim& product = dim.is_static() ? numbers : symbols;
    product = product * dim;
  }
  return numbers * symbols;
}

std::optional<Extents> static_extents(std::span<const Dim> shape) {
  if (!std::ranges::all_of(shape, &Dim::is_static)) return std::nullopt;
  Extents extents(shape.size());
  std::ranges::transform(shape, extents.begin(), &Dim::value);
  return extents;
}

Answer equal(std::span<const Dim> a, std::span<const Dim> b) {
  Answer result = answer(a.size() == b.size());
  for (size_t i = 0; i < a.size() && result != Answer::kNo; ++i) result = both(result, equal(a[i], b[i]));
  return result;
}

std::optional<Shape> broadcast(std::span<const Dim> a, std::span<const Dim> b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape result(a.begin(), a.end());
  for (size_t i = 0; i < b.size(); ++i) {
    Dim& dim = result[a.size() - b.size() + i];
    const bool numbers = dim.is_static() && b[i].is_static();
    dim = broadcast(dim, b[i]);
    if (numbers && dim.is_unknown()) return std::nullopt;
  }
  return result;
}

bool Type::operator==(const Type& other) const {
  return kind == other.kind && dtype == other.dtype && shape == other.shape &&
         same_pointee(quantization, other.quantization) && same_pointee(element, other.element);
}

Answer equal(const Type& a, const Type& b) {
  if (a.kind == Type::Kind::kUnknown || b.kind == Type::Kind::kUnknown) return Answer::kUnknown;
  if (a.kind != b.kind || !same_pointee(a.quantization, b.quantization)) return Answer::kNo;
  if (a.element) return both(answer(a.dtype == b.dtype), equal(*a.element, *b.element));
  const bool dtypes_known = a.dtype != DType::kUnknown && b.dtype != DType::kUnknown;
  return both(dtypes_known ? answer(a.dtype == b.dtype) : Answer::kUnknown,
              a.shape && b.shape ? equal(*a.shape, *b.shape) : Answer::kUnknown);
}

Type either(const Type& a, const Type& b) {
  if (a.kind != b.kind) return {};
  Type result = a;
  if (a.dtype != b.dtype) result.dtype = DType::kUnknown;
  if (!same_pointee(a.quantization, b.quantization)) result.quantization = nullptr;
  if (a.element) result.element = std::make_shared<const Type>(either(*a.element, *b.element));
  if (a.rank() != b.rank()) result.shape.reset();
  for (size_t i = 0; result.shape && i < result.shape->size(); ++i) {
    if ((*a.shape)[i] != (*b.shape)[i]) (*result.shape)[i] = Dim();
  }
  return result;
}

bool refine(Type& type, const Type& other) {
  if (type.kind == Type::Kind::kUnknown && other.kind != Type::Kind::kUnknown) {
    type = other;
    return true;
  }
  if (type.kind != other.kind) return false;
  bool changed = false;
  const auto adopt = [&changed](auto& part, const auto& better) {
    part = better;
    changed = true;
  };
  if (type.dtype == DType::kUnknown && other.dtype != DType::kUnknown) adopt(type.dtype, other.dtype);
  if (!type.quantization && other.quantization) adopt(type.quantization, other.quantization);
  if (!type.shape && other.shape) adopt(type.shape, other.shape);
  for (size_t i = 0; type.shape && type.rank() == other.rank() && i < type.shape->size(); ++i) {
    if (quality((*other.shape)[i]) > quality((*type.shape)[i])) adopt((*type.shape)[i], (*other.shape)[i]);
  }
  if (type.element) {
    if (Type element = *type.element; refine(element, *other.element)) {
      adopt(type.element, std::make_shared<const Type>(std::move(element)));
    }
  }
  return changed;
}

Type forget_newer(Type type, uint64_t mark) {
  if (type.shape)
    std::ranges::replace_if(
        *type.shape, [mark](Dim dim) { return dim.newer_than(mark); }, Dim());
  if (type.element) type.element = std::make_shared<const Type>(forget_newer(*type.element, mark));
  return type;
}

std::string to_string(std::span<const Dim> shape) {
  std::string text = "[";
  for (const Dim dim : shape) text += (text.size() > 1 ? ", " : "") + (dim.newer_than(0) ? "?" : to_string(dim));
  return text + "]";
}

std::string to_string(const Type& type) {
  const auto tensor = [&type] {
    return std::string(to_string(type.dtype)) + (type.shape ? to_string(*type.shape) : "") +
           (type.quantization ? to_string(*type.quantization) : "");
  };
  switch (type.kind) {
    case Type::Kind::kTensor: return tensor();
    case Type::Kind::kSparseTensor: return fmt::format("sparse<{}>", tensor());
    case Type::Kind::kSequence: return fmt::format("sequence<{}>", to_string(*type.element));
    case Type::Kind::kOptional: return fmt::format("optional<{}>", to_string(*type.element));
    case Type::Kind::kMap: return fmt::format("map<{}, {}>", to_string(type.dtype), to_string(*type.element));
    case Type::Kind::kOpaque: return "opaque";
    case Type::Kind::kUnknown: break;
  }
  return "?";
}

}  // namespace regraft
