#include "dialects/onnx/ops/operands.h"

#include <numeric>

#include "support/text.h"

namespace regraft::onnx {

std::optional<Dims> list_operand(const Inference& call, size_t index) {
  if (std::optional<Dims> contents = call.operand(index).contents()) return contents;
  const Dim count = call.shape(index) ? element_count(*call.shape(index)) : Dim();
  if (!count.is_static() || count.value() < 0 || count.value() > Facts::kMostElements) return std::nullopt;
  return Dims(static_cast<size_t>(count.value()));
}

std::optional<std::vector<int64_t>> numbers_operand(const Inference& call, size_t index) {
  const std::optional<Dims> list = list_operand(call, index);
  return list ? static_extents(*list) : std::nullopt;
}

Dim scalar_operand(const Inference& call, size_t index) {
  const std::optional<Dims> contents = call.operand(index).contents();
  return contents && contents->size() == 1 ? contents->front() : Dim();
}

std::optional<Dims> flowing_elements(const Inference& call, size_t index) {
  return call.before_evaluation() ? std::nullopt : call.operand(index).contents();
}

Dim size_along(const Inference& call, size_t index, int64_t axis) {
  const std::optional<Shape>& shape = call.shape(index);
  return shape ? (*shape)[normalize_axis(axis, shape->size())] : Dim();
}

Shape shape_of_rank(const Inference& call, size_t operand, size_t rank) {
  if (!call.has_operand(operand)) return Shape(rank);
  const std::optional<Shape>& shape = call.shape(operand);
  if (shape && shape->size() != rank) fail("operand {} has rank {} and not {}", operand, shape->size(), rank);
  return shape ? *shape : Shape(rank);
}

std::vector<size_t> attribute_axes(const Call& call, size_t rank) {
  if (call.has_attribute("axes")) return normalize_axes(call.ints_attribute("axes"), rank);
  std::vector<size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

DType dtype_attribute(const Call& call, std::string_view name) {
  const int64_t number = call.int_attribute(name);
  const DType dtype = dtype_from_number(number);
  if (dtype == DType::kUnknown) fail("the attribute '{}' is {}, which is no dtype", name, number);
  return dtype;
}

void set_shape(Inference& call, std::optional<Shape> shape, size_t result) {
  if (shape && std::ssize(*shape) > Facts::kMostElements) shape.reset();
  for (size_t i = 0; shape && i < shape->size(); ++i) {
    if ((*shape)[i].highest() < 0) fail("axis {} would have a negative size", i);
  }
  call.set_tensor(result, call.dtype(0), std::move(shape));
}

void infer_like_first(Inference& call) { set_shape(call, call.shape(0)); }

Dim same_size(Dim a, Dim b) {
  if (a == b || b.is_unknown()) return a;
  if (equal(a, b) == Answer::kNo)
    fail("the sizes {} and {} must be equal", printable(to_string(a)), printable(to_string(b)));
  if (a.is_static()) return a;
  return b.is_static() || a.is_unknown() || (a.newer_than(0) && !b.newer_than(0)) ? b : a;
}

Dim quotient(Dim a, Dim b) {
  if (a.is_static() && b.is_static() && exact_div(a, b).is_unknown()) {
    fail("{} is not a multiple of {}", a.value(), b.value());
  }
  return floor_div(a, b);
}

bool finish_if_empty(Evaluation& call) {
  const Dim count = element_count(shape_of(call.result_extents()));
  if (count.is_unknown()) fail("its result has too many elements");
  if (count.is(0)) call.allocate();
  return count.is(0);
}

int64_t normalize_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail("index {} is out of range for size {}", index, size);
  return index < 0 ? index + size : index;
}

int64_t only_integer(const Tensor& tensor) {
  if (tensor.size() != 1) fail("expected one element, not {}", to_string(tensor.type()));
  return tensor.integer(0);
}

}  // namespace regraft::onnx
