// Operators that reshape, pick, join or repeat elements. Where it is easy, the result gets the wished shape.

#include <algorithm>
#include <numeric>

#include "check/rule_tester/draft.h"

namespace regraft::tester {
namespace {

Integers all_axes(const Extents& shape) {
  Integers axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// An axis that the pattern fixed, from the front; 0 if it is out of range.
int64_t counted(int64_t axis, int64_t rank) { return axis < -rank || axis >= rank ? 0 : (axis + rank) % rank; }

void transpose(Draft& node) {
  const Extents& wished = node.wish.shape;
  Integers order = node.theme.permutation(std::ssize(wished));
  Extents shape = wished;
  for (size_t i = 0; i < shape.size(); ++i) shape[order[i]] = wished[i];
  const Extents x = node.data(0, shape);
  if (x.size() != order.size()) order = node.theme.permutation(std::ssize(x));
  if (!order.empty() && node.dice.percent(92)) node.set("perm", order);
  node.integers(1, order);
}

void reshape(Draft& node) {
  Dice& dice = node.dice;
  const Extents x = node.data(0, node.theme.regrouped(node.wish.shape));
  Integers sizes =
      product(x) == product(node.wish.shape) && dice.percent(70) ? node.wish.shape : node.theme.regrouped(x);
  const bool copies = node.is_onnx() && node.set<int64_t>("allowzero", dice.percent(15) ? 1 : 0, 0) == 0;
  for (size_t i = 0; i < std::min(sizes.size(), x.size()) && copies; ++i) {
    if (sizes[i] == x[i] && dice.percent(20)) sizes[i] = 0;
  }
  if (!sizes.empty() && dice.percent(30)) sizes[dice.below(std::ssize(sizes))] = -1;
  node.integers(1, sizes);
}

void flatten(Draft& node) {
  const int64_t rank = std::ssize(node.data(0, node.dice.percent(50) ? node.theme.shape() : node.wish.shape));
  node.set<int64_t>("axis", node.dice.pick({int64_t{1}, node.dice.between(-rank, rank)}), 1);
}

void squeeze(Draft& node) {
  Extents shape = node.wish.shape;
  for (int64_t count = node.dice.pick({1, 1, 2}); count > 0; --count) {
    shape.insert(shape.begin() + node.theme.axis(std::ssize(shape) + 1), 1);
  }
  const Extents x = node.data(0, shape);
  Integers axes = all_axes(x);
  std::erase_if(axes, [&](int64_t axis) { return x[axis] != 1; });
  while (axes.size() > 1 && node.dice.percent(50)) axes.erase(axes.begin() + node.dice.below(std::ssize(axes)));
  axes = node.theme.spelled(axes, std::ssize(x));
  if (node.dice.percent(85)) node.set("squeeze_dims", axes);
  node.integers(1, axes);
}

void unsqueeze(Draft& node) {
  Extents shape = node.wish.shape;
  if (const auto unit = std::ranges::find(shape, 1); unit != shape.end()) shape.erase(unit);
  if (shape.size() > 3) shape.pop_back();
  const int64_t count = node.is_onnx() ? node.dice.pick({1, 1, 2}) : 1;
  const int64_t rank = std::ssize(node.data(0, shape)) + count;
  Integers axes = node.theme.axes(rank);
  while (std::ssize(axes) != count) {
    const int64_t axis = node.dice.below(rank);
    if (std::erase(axes, axis) == 0 && std::ssize(axes) < count) axes.push_back(axis);
  }
  const bool is_scalar = !node.is_onnx() && node.dice.percent(80);
  node.integers(1, node.theme.spelled(axes, rank), is_scalar ? Extents{} : Extents{count});
}

void expand(Draft& node) {
  Extents shape = node.wish.shape;
  for (int64_t& size : shape) size = node.dice.percent(35) ? 1 : size;
  if (!shape.empty() && node.dice.percent(25)) shape.erase(shape.begin());
  const Extents x = node.data(0, shape);
  const Extents sizes = x == shape && node.dice.percent(70) ? node.wish.shape : node.theme.broadcasting(x);
  node.integers(1, sizes);
}

void tile(Draft& node) {
  Integers counts = node.data(0, 1, 3);
  for (int64_t& count : counts) count = node.dice.pick({1, 1, 1, 2, 3});
  node.integers(1, counts);
}

/// A start and an end along an axis, in one of their many spellings.
std::pair<int64_t, int64_t> bounds(Dice& dice, int64_t size, int64_t step) {
  int64_t start = dice.pick<int64_t>({0, dice.below(size), size / 2});
  int64_t end = dice.pick<int64_t>({size, dice.between(start + 1, size), dice.between(start + 1, size)});
  if (dice.percent(8)) return {dice.between(-size - 2, size + 2), dice.between(-size - 2, size + 2)};
  if (step < 0) return {end - 1, start == 0 ? INT64_MIN : start - 1};
  if (dice.percent(15)) start -= size;
  if (dice.percent(30)) end = end >= size ? INT64_MAX : end - size;
  return {start, end};
}

void strided_slice(Draft& node) {
  Dice& dice = node.dice;
  const Extents x = node.data(0, 1, 5);
  const int64_t rank = std::ssize(x);
  Integers axes = all_axes(x);
  if (node.is_onnx() && node.has(3)) {
    axes = dice.percent(50) ? Integers{node.theme.axis(rank)} : node.theme.axes(rank);
    if (dice.percent(20)) dice.shuffle(axes);
  } else if (!node.is("STRIDED_SLICE") && dice.percent(50)) {
    axes.resize(dice.between(1, rank));
  }
  if (x.empty()) return;
  const bool strides = (!node.is_onnx() || node.has(4)) && dice.percent(45);
  Integers starts;
  Integers ends;
  Integers steps;
  for (int64_t& axis : axes) {
    steps.push_back(strides ? dice.pick({1, 1, 2, -1, -1, -2, 3}) : 1);
    const auto [start, end] = bounds(dice, x[axis], steps.back());
    starts.push_back(start);
    ends.push_back(end);
    axis = node.theme.spelled(axis, rank);
  }
  node.integers(1, starts);
  node.integers(2, ends);
  node.integers(3, node.is_onnx() ? axes : steps);
  node.integers(4, steps);
  const int64_t masks = int64_t{1} << std::min<size_t>(axes.size(), 8);
  for (const char* mask : {"begin_mask", "end_mask", "shrink_axis_mask"}) {
    node.set<int64_t>(mask, dice.percent(35) ? dice.below(masks) : 0, 0);
  }
  node.set<int64_t>("new_axis_mask", dice.percent(10) ? dice.below(masks) : 0, 0);
  node.set<int64_t>("ellipsis_mask", dice.percent(10) ? masks >> dice.between(1, 2) : 0, 0);
}

void sized_slice(Draft& node) {
  const Extents x = node.data(0, 1, 5);
  Integers starts;
  Integers sizes;
  for (const int64_t size : x) {
    starts.push_back(node.dice.percent(60) ? 0 : node.dice.below(size));
    sizes.push_back(node.dice.pick<int64_t>({-1, size - starts.back(), node.dice.between(1, size - starts.back())}));
  }
  node.integers(1, starts);
  node.integers(2, sizes);
}

void concatenate(Draft& node) {
  const size_t first = node.is("tf.Concat") ? 1 : 0;
  const size_t end = node.operand_count() - (node.is("ConcatV2") ? 1 : 0);
  const bool stacks = node.is("Pack PACK");
  Extents shape = node.shape_of_rank(stacks ? 0 : 1, stacks ? 3 : 5);
  std::optional<int64_t> axis;
  for (const bool free : {false, true}) {
    for (size_t i = first; i < end; ++i) {
      if (node.is_free(i) != free) continue;
      if (axis && !stacks && !shape.empty()) shape[counted(*axis, std::ssize(shape))] = node.theme.size();
      shape = node.data(i, shape);
      const int64_t rank = std::ssize(shape) + (stacks ? 1 : 0);
      if (!axis) axis = node.set("axis", node.theme.spelled(node.theme.axis(rank), rank));
    }
  }
  node.integer(first > 0 ? 0 : end, axis.value_or(0));
}

void split(Draft& node) {
  Dice& dice = node.dice;
  const bool is_axis_first = node.is("SPLIT tf.Split");
  const Extents x = node.data(is_axis_first ? 1 : 0, 1, 4);
  const int64_t rank = std::ssize(x);
  if (x.empty()) return;
  const int64_t axis = node.set("axis", node.theme.spelled(node.theme.axis(rank), rank));
  const int64_t size = x[counted(axis, rank)];
  const bool unpacks = node.is("Unpack UNPACK");
  Integers sizes(std::max<int64_t>(unpacks ? size : dice.pick<int64_t>({1, 2, 2, 3, size}), node.result_count));
  if (sizes.empty() || sizes.size() > 8) return;
  for (int64_t i = 0; i < size; ++i) ++sizes[dice.percent(70) ? i % std::ssize(sizes) : dice.below(std::ssize(sizes))];
  node.result_count = node.is("SplitToSequence") ? 1 : sizes.size();
  if (!node.is_onnx() && dice.percent(25)) sizes[dice.below(std::ssize(sizes))] = -1;
  if (node.is("SplitToSequence") && dice.percent(50)) {
    node.integer(1, dice.between(1, 3));
  } else if (!is_axis_first) {
    node.integers(1, sizes);
  }
  node.integer(is_axis_first ? 0 : 2, axis);
}

void gather(Draft& node) {
  Dice& dice = node.dice;
  const Extents x = node.data(0, 1, 4);
  const int64_t rank = std::ssize(x);
  if (x.empty()) return;
  const int64_t axis =
      node.is("tf.Gather") ? 0 : node.set<int64_t>("axis", node.theme.spelled(node.theme.axis(rank), rank), 0);
  const int64_t size = x[counted(axis, rank)];
  Extents shape = dice.percent(25) ? Extents{size} : node.theme.shape(dice.pick({0, 0, 1, 1, 2}));
  if (node.is("GatherElements")) shape = x;
  Integers indices(product(shape));
  std::iota(indices.begin(), indices.end(), 0);
  if (std::ssize(indices) > size || dice.percent(70)) {
    std::ranges::generate(indices, [&] { return dice.below(size) - (node.is_onnx() && dice.percent(20) ? size : 0); });
  }
  node.integers(1, indices, shape);
  node.integer(2, axis);
}

void gather_nd(Draft& node) {
  const Extents x = node.data(0, 1, 4);
  if (x.empty()) return;
  const Extents shape{node.theme.size(), node.dice.between(1, std::ssize(x))};
  Integers indices(product(shape));
  for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = node.dice.below(x[i % shape[1]]);
  node.integers(1, indices, shape);
  Extents updates(x.begin() + shape[1] - 1, x.end());
  updates[0] = shape[0];
  node.data(2, updates);
}

void pad(Draft& node) {
  Dice& dice = node.dice;
  const Extents x = node.data(0, 1, 5);
  const int64_t rank = std::ssize(x);
  const Integers axes = node.is_onnx() && node.has(3) ? node.theme.axes(rank) : all_axes(x);
  const int64_t channels = node.is_onnx() ? 1 : rank - 1;
  const bool pads_image = rank > 2 && dice.percent(65);
  const int64_t common = dice.percent(30) ? dice.below(2) : -1;
  Integers amounts(2 * axes.size());
  for (size_t i = 0; i < amounts.size(); ++i) {
    const int64_t axis = axes[node.is_onnx() ? i % axes.size() : i / 2];
    if (pads_image && (axis == 0 || axis == channels)) continue;
    amounts[i] = common >= 0 ? common : (node.is_onnx() && dice.percent(4) ? -1 : dice.pick({0, 0, 1, 1, 2}));
  }
  node.integers(1, amounts, node.is_onnx() ? Extents{std::ssize(amounts)} : Extents{rank, 2});
  node.data(2, {});
  node.integers(3, axes);
  if (node.is("MirrorPad MIRROR_PAD")) node.set<std::string>("mode", dice.pick({"REFLECT", "SYMMETRIC"}));
}

void measure(Draft& node) {
  const Tensor& contents = node.wish.contents;
  const bool is_shape = contents && contents.rank() == 1 && is_integer(contents.dtype()) &&
                        std::ranges::all_of(contents.integers(), [](int64_t size) { return size >= 0 && size < 99; });
  for (size_t i = 0; i < node.operand_count(); ++i) {
    node.operand(i, {node.theme.dtype, is_shape ? contents.integers() : node.theme.shape()});
  }
  node.result_count = node.operand_count();
}

void reverse_sequences(Draft& node) {
  const Extents x = node.data(0, 2, 4);
  if (x.size() < 2) return;
  const int64_t batch = node.dice.below(2);
  for (const char* name : {"batch_axis", "batch_dim"}) node.set(name, batch);
  for (const char* name : {"time_axis", "seq_dim"}) node.set(name, 1 - batch);
  Integers lengths(x[batch]);
  std::ranges::generate(lengths, [&] { return node.dice.between(0, x[1 - batch]); });
  node.integers(1, lengths);
}

void sequence_item(Draft& node) {
  node.data(0, node.wish.shape);
  node.integer(1, node.dice.between(-2, 1));
}

constexpr Recipe kRecipes[] = {
    {"Transpose TRANSPOSE ConjugateTranspose", transpose},
    {"Reshape RESHAPE", reshape},
    {"Flatten", flatten},
    {"Squeeze SQUEEZE", squeeze},
    {"Unsqueeze ExpandDims EXPAND_DIMS", unsqueeze},
    {"Expand BroadcastTo BROADCAST_TO", expand},
    {"Tile TILE", tile},
    {"onnx.Slice StridedSlice STRIDED_SLICE", strided_slice},
    {"tf.Slice SLICE", sized_slice},
    {"Concat ConcatV2 CONCATENATION Pack PACK", concatenate},
    {"Split SplitV SPLIT SPLIT_V Unpack UNPACK SplitToSequence", split},
    {"Gather GatherV2 GatherElements GATHER", gather},
    {"GatherND GatherNd GATHER_ND ScatterND", gather_nd},
    {"Pad PadV2 MirrorPad PAD PADV2 MIRROR_PAD", pad},
    {"Shape ShapeN Size Rank SHAPE RANK", measure},
    {"SequenceAt", sequence_item},
    {"BroadcastArgs BROADCAST_ARGS",
     [](Draft& node) { node.integers(1, node.theme.broadcasting(node.integers(0, node.wish.shape))); }},
    {"ReverseSequence REVERSE_SEQUENCE", reverse_sequences},
    {"Trilu",
     [](Draft& node) {
       node.data(0, 2, 4);
       node.integer(1, node.dice.between(-2, 2));
     }},
};

}  // namespace

std::span<const Recipe> movement_recipes() { return kRecipes; }

}  // namespace regraft::tester
