// Operators that read or write elements at positions which an operand holds.

#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/families.h"
#include "dialects/onnx/ops/structure/movement.h"
#include "support/text.h"

namespace regraft::onnx {
namespace {

void gather_elements_of(Inference& call, const Shape& input, size_t axis) {
  const std::optional<Dims> elements = flowing_elements(call, 0);
  const std::optional<Dims> indices = elements ? call.operand(1).contents() : std::nullopt;
  if (!elements || !indices || elements->empty()) return;
  const int64_t length = input[axis].value();
  const int64_t inner = element_count(std::span(input).subspan(axis + 1)).value();
  Dims gathered;
  for (int64_t block = 0; block < std::ssize(*elements); block += length * inner) {
    for (const Dim index : *indices) {
      for (int64_t i = 0; i < inner; ++i) {
        gathered.push_back(index.is_static() ? (*elements)[block + normalize_index(index.value(), length) * inner + i]
                                             : Dim());
      }
    }
  }
  call.set_elements(0, std::move(gathered));
}

void infer_gather(Inference& call) {
  const std::optional<Shape>& input = call.shape(0);
  const std::optional<Shape>& indices = call.shape(1);
  if (!input || !indices) return set_shape(call, std::nullopt);
  const size_t axis = normalize_axis(call.int_attribute("axis"), input->size());
  Shape shape = *input;
  shape.insert(shape.erase(shape.begin() + axis), indices->begin(), indices->end());
  set_shape(call, std::move(shape));
  gather_elements_of(call, *input, axis);
}

std::vector<int64_t> indices_of(const Tensor& tensor) {
  if (!is_signed_integer(tensor.dtype())) fail("its indices are {}", to_string(tensor.dtype()));
  return tensor.integers();
}

void evaluate_gather(Evaluation& call) {
  const Tensor& input = call.tensor(0);
  const size_t axis = normalize_axis(call.int_attribute("axis"), input.rank());
  std::vector<int64_t> positions = indices_of(call.tensor(1));
  for (int64_t& position : positions) position = normalize_index(position, input.extents()[axis]);
  call.set(0, take(input, axis, positions).reshaped(call.result_extents()));
}

/// Runs of `length` neighbouring elements of the data, which make up a tensor of `extents`.
struct Runs {
  std::vector<int64_t> starts;
  int64_t length = 1;
  Extents extents;
};

/// Each index replaces one coordinate of its own position.
Runs element_runs(const Evaluation& call) {
  const Tensor& data = call.tensor(0);
  const Tensor& indices = call.tensor(1);
  const size_t axis = normalize_axis(call.int_attribute("axis"), data.rank());
  if (indices.rank() != data.rank()) fail("its data and indices differ in rank");
  for (size_t i = 0; i < data.extents().size(); ++i) {
    if (i != axis && indices.extents()[i] > data.extents()[i]) fail("its indices outgrow its data along axis {}", i);
  }
  Walk walk{indices.extents(), strides_of(data.extents())};
  const int64_t stride = std::exchange(walk.strides[axis], 0);
  Runs runs{indices_of(indices), 1, indices.extents()};
  auto next = runs.starts.begin();
  walk.for_each([&](int64_t position) {
    *next = position + normalize_index(*next, data.extents()[axis]) * stride;
    ++next;
  });
  return runs;
}

/// The first axis of the data that tuples of `depth` indices leave whole.
size_t first_whole_axis(int64_t batch_axes, int64_t depth, int64_t data_rank, int64_t indices_rank) {
  if (batch_axes < 0 || batch_axes >= indices_rank || depth > data_rank - batch_axes) {
    fail("its indices do not fit data of rank {}", data_rank);
  }
  return static_cast<size_t>(batch_axes + depth);
}

int64_t batch_axes(const Call& call) { return call.has_attribute("batch_dims") ? call.int_attribute("batch_dims") : 0; }

/// The last axis of the indices holds tuples of leading coordinates.
Runs tuple_runs(const Evaluation& call) {
  const Extents& data = call.tensor(0).extents();
  const Extents& indices = call.tensor(1).extents();
  const int64_t batch = batch_axes(call);
  if (indices.empty() || indices.back() == 0) fail("its indices hold no tuples");
  const size_t whole = first_whole_axis(batch, indices.back(), std::ssize(data), std::ssize(indices));
  if (!std::equal(data.begin(), data.begin() + batch, indices.begin())) fail("its batch axes differ in size");
  Runs runs{{}, extent_product(data, whole, data.size()), {indices.begin(), indices.end() - 1}};
  const Extents strides = strides_of(data);
  Walk batches{runs.extents, Extents(runs.extents.size(), 0)};
  std::copy_n(strides.begin(), batch, batches.strides.begin());
  const std::vector<int64_t> coordinates = indices_of(call.tensor(1));
  auto next = coordinates.begin();
  batches.for_each([&](int64_t start) {
    for (size_t axis = batch; axis < whole; ++axis) start += normalize_index(*next++, data[axis]) * strides[axis];
    runs.starts.push_back(start);
  });
  runs.extents.insert(runs.extents.end(), data.begin() + whole, data.end());
  return runs;
}

template <Runs (*kFindRuns)(const Evaluation&)>
void evaluate_gather_runs(Evaluation& call) {
  const Runs runs = kFindRuns(call);
  Tensor result = Tensor::allocate(call.tensor(0).dtype(), runs.extents);
  const Copier copier(call.tensor(0), result);
  for (int64_t i = 0; i < std::ssize(runs.starts); ++i) copier.copy(runs.starts[i], i * runs.length, runs.length);
  call.set(0, std::move(result));
}

void infer_gather_elements(Inference& call) {
  const std::optional<Shape>& data = call.shape(0);
  set_shape(call, data ? shape_of_rank(call, 1, data->size()) : call.shape(1));
}

void infer_gather_nd(Inference& call) {
  const std::optional<Shape>& data = call.shape(0);
  const std::optional<Shape>& indices = call.shape(1);
  const Dim depth = size_along(call, 1, -1);
  if (!data || !indices || !depth.is_static()) return set_shape(call, std::nullopt);
  const size_t whole = first_whole_axis(batch_axes(call), depth.value(), std::ssize(*data), std::ssize(*indices));
  Shape shape(indices->begin(), indices->end() - 1);
  shape.insert(shape.end(), data->begin() + whole, data->end());
  set_shape(call, std::move(shape));
}

enum class Reduction : uint8_t { kNone, kAdd, kMul, kMax, kMin };

Reduction reduction_of(const Call& call) {
  const std::string name = call.has_attribute("reduction") ? call.string_attribute("reduction") : "none";
  if (name == "none") return Reduction::kNone;
  if (name == "add") return Reduction::kAdd;
  if (name == "mul") return Reduction::kMul;
  if (name == "max") return Reduction::kMax;
  if (name == "min") return Reduction::kMin;
  fail("the reduction '{}' is not implemented", printable(name));
}

template <typename T>
T reduce(Reduction reduction, T a, T b) {
  if (reduction == Reduction::kAdd) return a + b;
  if (reduction == Reduction::kMul) return a * b;
  return reduction == Reduction::kMax ? std::max(a, b) : std::min(a, b);
}

void reduce_into(Tensor& result, int64_t to, const Tensor& updates, int64_t from, Reduction reduction) {
  const bool compares = reduction == Reduction::kMax || reduction == Reduction::kMin;
  if (is_float(result.dtype())) {
    const double old = result.number(to);
    const double update = updates.number(from);
    if (compares && std::isunordered(old, update)) fail("runtimes disagree on how a NaN compares");
    result.set_number(to, reduce(reduction, old, update));
  } else if (compares && is_signed_integer(result.dtype())) {
    result.set_integer(to, reduce(reduction, result.integer(to), updates.integer(from)));
  } else {
    result.set_integer(to,
                       static_cast<int64_t>(reduce<uint64_t>(reduction, result.integer(to), updates.integer(from))));
  }
}

template <Runs (*kFindRuns)(const Evaluation&)>
void evaluate_scatter(Evaluation& call) {
  const Runs runs = kFindRuns(call);
  const Tensor& updates = call.tensor(2);
  if (updates.extents() != runs.extents) fail("its updates must have the shape {}", to_string(shape_of(runs.extents)));
  const Reduction reduction = reduction_of(call);
  Tensor result = mutable_copy(call.tensor(0));
  const Copier copier(updates, result);
  std::vector<bool> written(result.size());
  for (int64_t from = 0; from < updates.size(); from += runs.length) {
    const int64_t to = runs.starts[from / runs.length];
    if (reduction != Reduction::kNone) {
      for (int64_t i = 0; i < runs.length; ++i) reduce_into(result, to + i, updates, from + i, reduction);
      continue;
    }
    if (written[to]) fail("it writes one element twice, in an order that is not defined");
    written[to] = true;
    copier.copy(from, to, runs.length);
  }
  call.set(0, std::move(result));
}

void evaluate_tensor_scatter(Evaluation& call) {
  const Tensor& update = call.tensor(1);
  Tensor cache = mutable_copy(call.tensor(0));
  const size_t axis = normalize_axis(call.int_attribute("axis"), cache.rank());
  const int64_t capacity = cache.extents()[axis];
  Extents expected = cache.extents();
  if (update.rank() == cache.rank()) expected[axis] = std::min(update.extents()[axis], capacity);
  if (axis == 0 || update.extents() != expected) fail("its update does not fit its cache");
  const Extents starts = call.has_operand(2) ? indices_of(call.tensor(2)) : Extents();
  if (call.has_operand(2) && std::ssize(starts) != expected[0]) fail("it needs one index for each batch entry");
  const bool circular = call.string_attribute("mode") == "circular";
  const int64_t length = expected[axis];
  const int64_t inner = extent_product(expected, axis + 1, expected.size());
  const Copier copier(update, cache);
  for (int64_t row = 0; row * inner < update.size(); ++row) {
    const int64_t start = starts.empty() ? 0 : starts[row * inner / (update.size() / expected[0])];
    if (start < 0 || (!circular && start > capacity - length)) fail("the index {} is out of range", start);
    copier.copy(row * inner, (row / length * capacity + (start % capacity + row % length) % capacity) * inner, inner);
  }
  call.set(0, std::move(cache));
}

}  // namespace

std::vector<Semantics> indexing_semantics() {
  return {
      {"Gather", infer_gather, evaluate_gather},
      {"GatherElements", infer_gather_elements, evaluate_gather_runs<element_runs>},
      {"GatherND", infer_gather_nd, evaluate_gather_runs<tuple_runs>},
      {"Scatter", infer_like_first, evaluate_scatter<element_runs>},
      {"ScatterElements", infer_like_first, evaluate_scatter<element_runs>},
      {"ScatterND", infer_like_first, evaluate_scatter<tuple_runs>},
      {"TensorScatter", infer_like_first, evaluate_tensor_scatter},
  };
}

}  // namespace regraft::onnx
