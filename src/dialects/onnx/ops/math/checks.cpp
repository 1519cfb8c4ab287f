#include "dialects/onnx/ops/math/checks.h"

#include "support/error.h"

namespace regraft::onnx::math {
namespace {

bool contains(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::kNumber: return is_float(dtype) || is_integer(dtype);
    case Domain::kNumberOrBool: return is_float(dtype) || is_integer(dtype) || dtype == DType::kBool;
    case Domain::kFloat: return is_float(dtype);
    case Domain::kInteger: return is_integer(dtype);
    case Domain::kByte: return dtype == DType::kI8 || dtype == DType::kU8;
    case Domain::kBool: return dtype == DType::kBool;
    case Domain::kAny: break;
  }
  return true;
}

DType merge_dtype(DType known, const Inference& call, size_t operand, Domain domain) {
  const DType dtype = call.has_operand(operand) ? call.dtype(operand) : DType::kUnknown;
  if (dtype == DType::kUnknown || dtype == known) return known;
  if (known != DType::kUnknown) fail("operand {} is {} and not {}", operand, to_string(dtype), to_string(known));
  if (!contains(domain, dtype)) fail("operand {} cannot be {}", operand, to_string(dtype));
  return dtype;
}

}  // namespace

DType common_dtype(const Inference& call, std::initializer_list<size_t> operands, Domain domain) {
  DType dtype = DType::kUnknown;
  for (const size_t operand : operands) dtype = merge_dtype(dtype, call, operand, domain);
  return dtype;
}

DType common_dtype(const Inference& call, Domain domain) {
  DType dtype = DType::kUnknown;
  for (size_t i = 0, count = call.operand_count(); i < count; ++i) dtype = merge_dtype(dtype, call, i, domain);
  return dtype;
}

Shape broadcast_or_fail(std::span<const Dim> a, std::span<const Dim> b) {
  std::optional<Shape> shape = broadcast(a, b);
  if (!shape) fail("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
  return *std::move(shape);
}

std::optional<Shape> broadcast_shape(const Inference& call) {
  std::optional<Shape> shape = call.shape(0);
  for (size_t i = 1, count = call.operand_count(); i < count; ++i) {
    const std::optional<Shape>& other = call.shape(i);
    if (!shape || !other) return std::nullopt;
    if (!other->empty() && *other != *shape) shape = broadcast_or_fail(*shape, *other);
  }
  return shape;
}

void require_broadcasts_to(const Inference& call, size_t operand, const std::optional<Shape>& shape) {
  if (!call.has_operand(operand) || !shape) return;
  const std::optional<Shape>& own = call.shape(operand);
  if (own && equal(broadcast_or_fail(*shape, *own), *shape) == Answer::kNo) {
    fail("operand {} has the shape {}, which does not broadcast to {}", operand, to_string(*own), to_string(*shape));
  }
}

void require_shape(const Inference& call, size_t operand, const Shape& shape) {
  const Shape own = shape_of_rank(call, operand, shape.size());
  if (equal(own, shape) == Answer::kNo) {
    fail("operand {} has the shape {} and not {}", operand, to_string(own), to_string(shape));
  }
}

void require_least_rank(const Inference& call, size_t operand, int64_t rank) {
  if (call.type(operand).rank().value_or(rank) < rank) fail("operand {} must have rank {} or more", operand, rank);
}

void require_single(const Inference& call, size_t operand) {
  if (!call.has_operand(operand)) return;
  const std::optional<Shape>& shape = call.shape(operand);
  if (shape && equal(element_count(*shape), 1) == Answer::kNo) fail("operand {} must have one element", operand);
}

Dim single_integer(const Inference& call, size_t operand) {
  common_dtype(call, {operand}, Domain::kInteger);
  require_single(call, operand);
  const std::optional<std::vector<Dim>> contents = call.operand(operand).contents();
  return contents ? contents->front() : Dim();
}

}  // namespace regraft::onnx::math
