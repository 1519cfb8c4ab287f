// Operators that put a few elements into a background: diagonals, and lists of positions.

#include <algorithm>

#include "dialects/meanings/meanings.h"
#include "dialects/onnx/ops/math/checks.h"
#include "dialects/onnx/ops/operands.h"

namespace regraft::meanings {
namespace {

/// The elements of `background`, with those of `updates` at these places among them.
Tensor scattered(const Composer& call, const Tensor& background, const Extents& places, const Tensor& updates) {
  const Extents count{std::ssize(places)};
  const Facts flat = Facts::of(background.reshaped({background.size()}));
  return call.apply("ScatterElements", {flat, Facts::of(Tensor::of(count, places)), Facts::of(updates.reshaped(count))})
      .constant;
}

/// `matrices` with the vectors of `diagonals` on their main diagonals.
Tensor with_diagonals(const Composer& call, const Facts& matrices, const Tensor& diagonals) {
  const Extents& extents = matrices.constant.extents();
  const int64_t rows = extents.end()[-2];
  const int64_t columns = extents.back();
  const int64_t length = std::min(rows, columns);
  Extents places(static_cast<size_t>(diagonals.size()));
  for (int64_t i = 0; i < diagonals.size(); ++i) places[i] = i / length * rows * columns + i % length * (columns + 1);
  return scattered(call, matrices.constant, places, diagonals);
}

/// Whether the operand is absent, as in the first version of an operator, or known to be `number`.
bool is_absent_or(const Composer& call, size_t index, int64_t number) {
  return index >= call.operand_count() || call.operand(index).integers() == Extents{number};
}

void matrix_diag(Composer& call) {
  if (!is_absent_or(call, 1, 0) || !is_absent_or(call, 2, -1) || !is_absent_or(call, 3, -1))
    return call.refuse(call.dtype(0), "anything but the main diagonal of a square");
  onnx::math::require_least_rank(call, 0, 1);
  if (call.operand_count() > 4) onnx::shape_of_rank(call, 4, 0);
  if (!call.shape(0)) return call.set_all(call.dtype(0));
  Shape shape = *call.shape(0);
  shape.push_back(shape.back());
  call.set(call.make(call.dtype(0), shape, [&](const Extents&) {
    const Facts background = call.operand_count() > 4 ? call.operand(4) : scalar_of(call.dtype(0), 0);
    return with_diagonals(call, call.apply("Expand", {background, list_of(shape)}), call.tensor(0));
  }));
}

void matrix_set_diag(Composer& call) {
  if (!is_absent_or(call, 2, 0)) return call.refuse(call.dtype(0), "anything but the main diagonal");
  onnx::math::require_least_rank(call, 0, 2);
  if (call.shape(0) && call.shape(1)) {
    const Shape& matrices = *call.shape(0);
    Shape wanted(matrices.begin(), matrices.end() - 1);
    const bool is_fixed = wanted.back().is_static() && matrices.back().is_static();
    wanted.back() = is_fixed ? Dim(std::min(wanted.back().value(), matrices.back().value())) : Dim();
    if (equal(wanted, *call.shape(1)) == Answer::kNo) fail("its diagonal does not fit its matrix");
  }
  call.set(call.make(call.dtype(0), call.shape(0),
                     [&](const Extents&) { return with_diagonals(call, call.operand(0), call.tensor(1)); }));
}

/// Where each tuple of `indices` lies among the elements of a tensor.
Extents places_of(const Composer& call, const Tensor& indices, const Extents& extents) {
  const int64_t rank = indices.rank() == 2 ? indices.extents()[1] : 1;
  if (indices.rank() > 2 || rank != std::ssize(extents)) fail("its indices do not fit its sizes");
  Extents places(indices.rank() == 0 ? 1 : static_cast<size_t>(indices.extents()[0]));
  for (int64_t i = 0; i < indices.size(); ++i) {
    const int64_t index = indices.integer(i);
    if (index < 0 || index >= extents[i % rank]) fail("index {} is out of range", index);
    places[i / rank] = places[i / rank] * extents[i % rank] + index;
  }
  // TFLite never validates.
  const bool validates = call.node().op().domain == "tf" && call.flag("validate_indices");
  if (validates && std::ranges::adjacent_find(places, std::greater_equal()) != places.end())
    fail("its indices are out of order");
  return places;
}

void sparse_to_dense(Composer& call) {
  onnx::shape_of_rank(call, 3, 0);
  const Facts background = call.apply("Expand", {call.operand(3), call.operand(1)});
  if (!call.evaluates()) return call.set(described(call.dtype(2), background.type.shape));
  const Extents places = places_of(call, call.tensor(0), background.constant.extents());
  const Extents count{std::ssize(places)};
  if (call.tensor(2).rank() > 0 && call.tensor(2).extents() != count) fail("its values do not fit its indices");
  call.set(call.make(call.dtype(2), background.type.shape, [&](const Extents&) {
    const Facts updates = call.apply("Expand", {call.operand(2), list_of({count[0]})});
    return scattered(call, background.constant, places, updates.constant);
  }));
}

}  // namespace

Meanings sparse_meanings() {
  return {
      {"MatrixDiag MatrixDiagV2 MatrixDiagV3", "MATRIX_DIAG", matrix_diag, 0, OnCodes::kMoves},
      {"MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", "MATRIX_SET_DIAG", matrix_set_diag, 0, OnCodes::kMoves},
      {"SparseToDense", "SPARSE_TO_DENSE", sparse_to_dense, 0, OnCodes::kMoves, 2},
  };
}

}  // namespace regraft::meanings
