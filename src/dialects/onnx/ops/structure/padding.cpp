// Operators that add to the ends of axes, or take from them.

#include <algorithm>
#include <numeric>

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/families.h"
#include "dialects/onnx/ops/structure/movement.h"
#include "support/text.h"

namespace regraft::onnx {
namespace {

/// Beyond any tensor's size, and small enough to calculate with.
constexpr int64_t kLargestPad = int64_t{1} << 56;

enum class Mode : uint8_t { kConstant, kEdge, kReflect, kWrap };

Mode mode_of(const Call& call) {
  const std::string name = call.string_attribute("mode");
  if (name == "constant") return Mode::kConstant;
  if (name == "edge") return Mode::kEdge;
  if (name == "reflect") return Mode::kReflect;
  if (name == "wrap") return Mode::kWrap;
  fail("the mode '{}' is not known", printable(name));
}

/// Where a place outside an axis of `size` takes its element from.
int64_t source_of(int64_t place, int64_t size, Mode mode) {
  if (mode == Mode::kEdge) return place < 0 ? 0 : size - 1;
  if (mode == Mode::kReflect) return place < 0 ? -place : 2 * (size - 1) - place;
  return (place % size + size) % size;
}

Tensor pad_axis(const Tensor& input, size_t axis, int64_t before, int64_t after, Mode mode, const Tensor& fill) {
  if (before == 0 && after == 0) return input;
  if (std::min(before, after) < -kLargestPad || std::max(before, after) > kLargestPad) fail("a pad is out of range");
  const int64_t size = input.extents()[axis];
  // Negative pads crop first, and what is left is what the other modes repeat.
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = size - first + std::min<int64_t>(after, 0);
  if (mode != Mode::kConstant && kept <= (mode == Mode::kReflect ? std::max<int64_t>({before, after, 0}) : 0)) {
    fail("axis {} is too short to pad it so", axis);
  }
  std::vector<int64_t> positions(size + before + after);
  std::iota(positions.begin(), positions.end(), -before);
  for (int64_t& place : positions) {
    if (place < 0 || place >= size) place = mode == Mode::kConstant ? -1 : first + source_of(place - first, kept, mode);
  }
  return take(input, axis, positions, fill);
}

Extents all_axes(size_t rank) {
  Extents axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

void infer_pad(Inference& call) {
  std::optional<Shape> shape = call.shape(0);
  const std::optional<Dims> given = list_operand(call, 1);
  if (!shape && given && !call.has_operand(3)) shape.emplace(given->size() / 2);
  if (!shape) return set_shape(call, std::nullopt);
  const std::optional<Extents> named = call.has_operand(3) ? numbers_operand(call, 3) : all_axes(shape->size());
  if (!named) return set_shape(call, Shape(shape->size()));
  const std::vector<size_t> axes = normalize_axes(*named, shape->size());
  const Dims pads = given.value_or(Dims(2 * axes.size()));
  if (pads.size() != 2 * axes.size()) fail("it has {} pads for {} axes", pads.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) (*shape)[axes[i]] = (*shape)[axes[i]] + pads[i] + pads[axes.size() + i];
  set_shape(call, std::move(shape));
}

void evaluate_pad(Evaluation& call) {
  if (finish_if_empty(call)) return;
  Tensor result = call.tensor(0);
  const Mode mode = mode_of(call);
  const Tensor fill = call.has_operand(2) && mode == Mode::kConstant ? call.tensor(2) : zero_of(result.dtype());
  if (fill.size() != 1) fail("its constant must have one element");
  const Extents pads = call.tensor(1).integers();
  const std::vector<size_t> axes =
      normalize_axes(call.has_operand(3) ? call.tensor(3).integers() : all_axes(result.rank()), result.rank());
  for (size_t i = 0; i < axes.size(); ++i)
    result = pad_axis(result, axes[i], pads[i], pads[axes.size() + i], mode, fill);
  call.set(0, std::move(result));
}

void infer_center_crop_pad(Inference& call) {
  std::optional<Shape> shape = call.shape(0);
  if (!shape) return set_shape(call, std::nullopt);
  const std::vector<size_t> axes = attribute_axes(call, shape->size());
  const Dims sizes = list_operand(call, 1).value_or(Dims(axes.size()));
  if (sizes.size() != axes.size()) fail("it has {} sizes for {} axes", sizes.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) (*shape)[axes[i]] = sizes[i];
  set_shape(call, std::move(shape));
}

void evaluate_center_crop_pad(Evaluation& call) {
  if (finish_if_empty(call)) return;
  Tensor result = call.tensor(0);
  const Extents extents = call.result_extents();
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    const int64_t growth = extents[axis] - result.extents()[axis];
    result = pad_axis(result, axis, growth / 2, growth - growth / 2, Mode::kConstant, zero_of(result.dtype()));
  }
  call.set(0, std::move(result));
}

}  // namespace

std::vector<Semantics> padding_semantics() {
  return {
      {"CenterCropPad", infer_center_crop_pad, evaluate_center_crop_pad},
      {"Pad", infer_pad, evaluate_pad},
  };
}

}  // namespace regraft::onnx
