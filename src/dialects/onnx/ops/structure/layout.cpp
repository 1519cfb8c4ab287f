// Operators that reorder or repeat elements by their position alone.

#include <algorithm>

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/families.h"
#include "dialects/onnx/ops/structure/movement.h"

namespace regraft::onnx {
namespace {

/// How an operator walks an input of the first extents to make a result of the second.
using WalkMaker = Walk (*)(const Call&, const Extents&, const Extents&);

void set_walked(Inference& call, Shape shape, WalkMaker make_walk) {
  set_shape(call, shape);
  const std::optional<Dims> elements = flowing_elements(call, 0);
  if (!elements || elements->empty() || element_count(shape).highest() > Facts::kMostElements) return;
  const std::optional<Extents> input = call.type(0).extents();
  const std::optional<Extents> result = static_extents(shape);
  if (input && result) call.set_elements(0, collect(*elements, make_walk(call, *input, *result)));
}

template <WalkMaker kMakeWalk>
void evaluate_walk(Evaluation& call) {
  const Tensor& input = call.tensor(0);
  const Extents extents = call.result_extents();
  if (input.size() == 0) {
    call.allocate();
  } else if (input.size() == 1 && element_count(shape_of(extents)).lowest() > 1) {
    call.set(0, Tensor::splat(input.reshaped({}), extents));
  } else {
    call.set(0, collect(input, kMakeWalk(call, input.extents(), extents), extents));
  }
}

std::vector<size_t> permutation(const Call& call, size_t rank) {
  if (!call.has_attribute("perm")) {
    std::vector<size_t> reversed(rank);
    for (size_t i = 0; i < rank; ++i) reversed[i] = rank - 1 - i;
    return reversed;
  }
  const std::vector<int64_t> perm = call.ints_attribute("perm");
  if (perm.size() != rank) fail("perm has {} entries for rank {}", perm.size(), rank);
  if (std::ranges::any_of(perm, [](int64_t axis) { return axis < 0; })) fail("perm has a negative entry");
  return normalize_axes(perm, rank);
}

Walk transpose_walk(const Call& call, const Extents& input, const Extents& /*result*/) {
  return Walk::over(input).permuted(permutation(call, input.size()));
}

size_t transposed_axis(const Node& node, size_t axis) {
  const AttributeValue* perm = node.find_attribute("perm");
  return perm != nullptr ? std::get<std::vector<int64_t>>(*perm)[axis] : node.result()->type.shape->size() - 1 - axis;
}

void infer_transpose(Inference& call) {
  std::optional<Shape> input = call.shape(0);
  if (!input && call.has_attribute("perm")) input.emplace(call.ints_attribute("perm").size());
  if (!input) return set_shape(call, std::nullopt);
  Shape shape;
  for (const size_t axis : permutation(call, input->size())) shape.push_back((*input)[axis]);
  set_walked(call, std::move(shape), transpose_walk);
}

Walk expand_walk(const Call& /*call*/, const Extents& input, const Extents& result) {
  Walk walk{result, Extents(result.size(), 0)};
  const Extents strides = strides_of(input);
  for (size_t i = 0; i < input.size(); ++i) {
    if (input[i] != 1) walk.strides[result.size() - input.size() + i] = strides[i];
  }
  return walk;
}

void infer_expand(Inference& call) {
  const std::optional<Shape>& input = call.shape(0);
  const std::optional<Dims> target = list_operand(call, 1);
  if (!input || !target) return set_shape(call, std::nullopt);
  std::optional<Shape> shape = broadcast(*input, *target);
  if (!shape) fail("the input does not broadcast with the shape");
  set_walked(call, *std::move(shape), expand_walk);
}

Walk tile_walk(const Call& /*call*/, const Extents& input, const Extents& result) {
  Walk walk;
  const Extents strides = strides_of(input);
  for (size_t i = 0; i < input.size(); ++i) {
    walk.extents.insert(walk.extents.end(), {result[i] / input[i], input[i]});
    walk.strides.insert(walk.strides.end(), {0, strides[i]});
  }
  return walk;
}

void infer_tile(Inference& call) {
  std::optional<Dims> repeats = list_operand(call, 1);
  if (const std::optional<Shape>& input = call.shape(0); !repeats && input) repeats.emplace(input->size());
  if (!repeats) return set_shape(call, std::nullopt);
  Shape shape = shape_of_rank(call, 0, repeats->size());
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = shape[i] * (*repeats)[i];
  set_walked(call, std::move(shape), tile_walk);
}

int64_t block_size(const Call& call) {
  const int64_t block = call.int_attribute("blocksize");
  if (block < 1 || block > Dim::kLargestSymbol) fail("blocksize {} is out of range", block);
  return block;
}

/// Whether a channel's index holds the place in the block in its low part (CRD) or its high part (DCR).
bool blocks_are_innermost(const Call& call) {
  const std::string mode = call.has_attribute("mode") ? call.string_attribute("mode") : "DCR";
  if (mode != "DCR" && mode != "CRD") fail("its mode is neither DCR nor CRD");
  return mode == "CRD";
}

void infer_depth_to_space(Inference& call) {
  const Shape input = shape_of_rank(call, 0, 4);
  const int64_t block = block_size(call);
  blocks_are_innermost(call);
  set_shape(call, Shape{input[0], quotient(input[1], block * block), input[2] * block, input[3] * block});
}

Walk depth_to_space_walk(const Call& call, const Extents& input, const Extents& result) {
  const int64_t block = block_size(call);
  if (blocks_are_innermost(call)) {
    return Walk::over({input[0], result[1], block, block, input[2], input[3]})
        .permuted(std::vector<size_t>{0, 1, 4, 2, 5, 3});
  }
  return Walk::over({input[0], block, block, result[1], input[2], input[3]})
      .permuted(std::vector<size_t>{0, 3, 4, 1, 5, 2});
}

void infer_space_to_depth(Inference& call) {
  const Shape input = shape_of_rank(call, 0, 4);
  const int64_t block = block_size(call);
  blocks_are_innermost(call);
  set_shape(call, Shape{input[0], input[1] * (block * block), quotient(input[2], block), quotient(input[3], block)});
}

Walk space_to_depth_walk(const Call& call, const Extents& input, const Extents& result) {
  const int64_t block = block_size(call);
  return Walk::over({input[0], input[1], result[2], block, result[3], block})
      .permuted(blocks_are_innermost(call) ? std::vector<size_t>{0, 1, 3, 5, 2, 4}
                                           : std::vector<size_t>{0, 3, 5, 1, 2, 4});
}

void evaluate_reverse_sequence(Evaluation& call) {
  const Tensor& input = call.tensor(0);
  const Tensor& lengths = call.tensor(1);
  const int64_t time = call.int_attribute("time_axis");
  if (input.rank() < 2 || time < 0 || time > 1 || call.int_attribute("batch_axis") != 1 - time) {
    fail("time_axis and batch_axis must be the first two axes");
  }
  const int64_t batch = 1 - time;
  const Extents& extents = input.extents();
  if (lengths.size() != extents[batch]) fail("it needs one length for each of {} sequences", extents[batch]);
  const Extents strides = strides_of(extents);
  const Copier copier(input, call.allocate());
  for (int64_t i = 0; i < lengths.size() && input.size() > 0; ++i) {
    const int64_t length = lengths.integer(i);
    if (length < 0 || length > extents[time]) fail("the length {} is out of range", length);
    for (int64_t to = 0; to < extents[time]; ++to) {
      const int64_t from = to < length ? length - 1 - to : to;
      copier.copy(i * strides[batch] + from * strides[time], i * strides[batch] + to * strides[time], strides[1]);
    }
  }
}

void evaluate_trilu(Evaluation& call) {
  const Tensor& input = call.tensor(0);
  if (input.rank() < 2) fail("its input must have at least rank 2");
  const int64_t rows = input.extents()[input.rank() - 2];
  const int64_t columns = input.extents().back();
  const int64_t diagonal = call.has_operand(1) ? std::clamp(only_integer(call.tensor(1)), -rows - 1, columns) : 0;
  const bool upper = call.int_attribute("upper") != 0;
  const Tensor zero = zero_of(input.dtype());
  Tensor result = mutable_copy(input);
  const Copier eraser(zero, result);
  for (int64_t row = 0; row * columns < input.size(); ++row) {
    const int64_t edge = std::clamp<int64_t>(row % rows + diagonal + (upper ? 0 : 1), 0, columns);
    eraser.copy(0, row * columns + (upper ? 0 : edge), upper ? edge : columns - edge, 0);
  }
  call.set(0, std::move(result));
}

}  // namespace

std::vector<Semantics> layout_semantics() {
  return {
      {"DepthToSpace", infer_depth_to_space, evaluate_walk<depth_to_space_walk>, Op::kTotal},
      {"Expand", infer_expand, evaluate_walk<expand_walk>, Op::kTotal},
      {"ReverseSequence", infer_like_first, evaluate_reverse_sequence},
      {"SpaceToDepth", infer_space_to_depth, evaluate_walk<space_to_depth_walk>, Op::kTotal},
      {"Tile", infer_tile, evaluate_walk<tile_walk>, Op::kTotal},
      {"Transpose", infer_transpose, evaluate_walk<transpose_walk>, Op::kTotal, nullptr, transposed_axis},
      {"Trilu", infer_like_first, evaluate_trilu},
  };
}

}  // namespace regraft::onnx
