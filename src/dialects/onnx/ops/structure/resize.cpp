// Resize, and Upsample, which it replaced.

#include <algorithm>
#include <cmath>

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/families.h"
#include "dialects/onnx/ops/structure/movement.h"
#include "support/text.h"

namespace regraft::onnx {
namespace {

constexpr size_t kRoiOperand = 1;
constexpr size_t kSizesOperand = 3;

/// Before version 11 the scales follow the input, and coordinates are asymmetric.
bool is_old(const Call& call) { return call.version() < 11; }
size_t scales_operand(const Call& call) { return is_old(call) && !call.has_operand(2) ? 1 : 2; }

/// An attribute that older versions lack.
std::string choice(const Call& call, std::string_view name, const char* absent) {
  return call.has_attribute(name) ? call.string_attribute(name) : absent;
}
bool flag(const Call& call, std::string_view name) { return call.has_attribute(name) && call.int_attribute(name) != 0; }

std::string transformation(const Call& call) {
  return is_old(call) ? "asymmetric" : choice(call, "coordinate_transformation_mode", "half_pixel");
}

/// Unknown where the result depends on the precision of the product.
Dim scaled(Dim size, double scale) {
  if (!(scale > 0 && scale < 0x1p31)) fail("the scale {} is out of range", scale);
  if (scale == 1) return size;
  if (size.is_static()) {
    const double exact = std::floor(static_cast<double>(size.value()) * scale);
    const bool certain = exact == std::floor(static_cast<float>(size.value()) * static_cast<float>(scale));
    return certain && exact < 0x1p53 ? Dim(static_cast<int64_t>(exact)) : Dim();
  }
  for (int64_t divisor = 1; divisor <= 64; divisor *= 2) {
    const double multiple = scale * static_cast<double>(divisor);
    if (multiple == std::floor(multiple)) return floor_div(size * static_cast<int64_t>(multiple), divisor);
  }
  return {};
}

/// The one scale for all axes that `keep_aspect_ratio_policy` asks for, if it does.
std::optional<double> common_scale(const Call& call, const Extents& from, const Extents& to) {
  const std::string policy = choice(call, "keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch" || from.empty()) return std::nullopt;
  if (policy != "not_larger" && policy != "not_smaller") fail("the policy '{}' is not known", printable(policy));
  std::vector<double> scales(from.size());
  for (size_t i = 0; i < from.size(); ++i) scales[i] = static_cast<double>(to[i]) / static_cast<double>(from[i]);
  return policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
}

Dims sizes_from_sizes(const Inference& call, const Dims& input) {
  Dims sizes = list_operand(call, kSizesOperand).value_or(Dims(input.size()));
  if (sizes.size() != input.size()) fail("it has {} sizes for {} axes", sizes.size(), input.size());
  if (choice(call, "keep_aspect_ratio_policy", "stretch") == "stretch") return sizes;
  const std::optional<Extents> from = static_extents(input);
  const std::optional<Extents> to = static_extents(sizes);
  const std::optional<double> scale = from && to ? common_scale(call, *from, *to) : std::nullopt;
  if (!scale) return Dims(input.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    const double size = std::round(*scale * static_cast<double>(input[i].value()));
    const bool certain = size == std::round(static_cast<float>(*scale) * static_cast<float>(input[i].value()));
    sizes[i] = certain && std::abs(size) < 0x1p53 ? Dim(static_cast<int64_t>(size)) : Dim();
  }
  return sizes;
}

Dims sizes_from_scales(const Inference& call, const Dims& input) {
  const Tensor& scales = call.operand(scales_operand(call)).constant;
  Dims sizes(input.size());
  // With a region of interest, the specification and ONNX Runtime scale different lengths.
  if (!scales || transformation(call) == "tf_crop_and_resize") return sizes;
  if (scales.size() != std::ssize(input)) fail("it has {} scales for {} axes", scales.size(), input.size());
  for (int64_t i = 0; i < scales.size(); ++i) sizes[i] = scaled(input[i], scales.number(i));
  return sizes;
}

/// An empty operand stands for an omitted one.
Answer has_sizes(const Inference& call) {
  if (!call.has_operand(kSizesOperand)) return Answer::kNo;
  if (!call.has_operand(2) || size_along(call, 2, 0).is(0)) return Answer::kYes;
  return !equal(size_along(call, kSizesOperand, 0), 0);
}

void infer_resize(Inference& call) {
  std::optional<Shape> shape = call.shape(0);
  if (!shape) return set_shape(call, std::nullopt);
  const std::vector<size_t> axes = attribute_axes(call, shape->size());
  Dims input(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) input[i] = (*shape)[axes[i]];
  Dims sizes(axes.size());
  const Answer by_sizes = has_sizes(call);
  if (by_sizes == Answer::kYes) sizes = sizes_from_sizes(call, input);
  if (by_sizes == Answer::kNo) sizes = sizes_from_scales(call, input);
  for (size_t i = 0; i < axes.size(); ++i) (*shape)[axes[i]] = sizes[i];
  set_shape(call, std::move(shape));
}

/// How one axis is resized.
struct Stretch {
  size_t axis;
  int64_t from;
  int64_t to;
  double scale;
  double start = 0;
  double end = 1;
};

/// The place in the input of a place in the result, calculated in `Real`.
template <typename Real>
Real original_place(const Stretch& stretch, std::string_view mode, int64_t place) {
  const auto x = static_cast<Real>(place);
  const auto from = static_cast<Real>(stretch.from);
  const auto to = static_cast<Real>(stretch.to);
  const auto scale = static_cast<Real>(stretch.scale);
  const auto start = static_cast<Real>(stretch.start);
  const auto end = static_cast<Real>(stretch.end);
  const Real half = 0.5;
  if (mode == "asymmetric") return x / scale;
  if (mode == "half_pixel") return (x + half) / scale - half;
  if (mode == "pytorch_half_pixel") return to > 1 ? (x + half) / scale - half : 0;
  if (mode == "half_pixel_symmetric") return from / 2 * (1 - to / (scale * from)) + (x + half) / scale - half;
  if (mode == "tf_half_pixel_for_nn") return (x + half) / scale;
  if (mode == "align_corners") return to > 1 ? x * (from - 1) / (to - 1) : 0;
  if (mode != "tf_crop_and_resize") fail("the coordinate transformation '{}' is not known", printable(mode));
  return to > 1 ? start * (from - 1) + x * (end - start) * (from - 1) / (to - 1) : half * (start + end) * (from - 1);
}

int64_t nearest(double place, std::string_view rounding, int64_t size) {
  double whole = 0;
  if (rounding == "round_prefer_floor") {
    whole = std::ceil(place - 0.5);
  } else if (rounding == "round_prefer_ceil") {
    whole = std::floor(place + 0.5);
  } else if (rounding == "floor" || rounding == "ceil") {
    whole = rounding == "floor" ? std::floor(place) : std::ceil(place);
  } else {
    fail("the nearest_mode '{}' is not known", printable(rounding));
  }
  return static_cast<int64_t>(std::clamp(whole, 0.0, static_cast<double>(size - 1)));
}

Tensor resize_nearest(const Call& call, const Tensor& input, const Stretch& stretch) {
  if (is_old(call) && stretch.scale < 1) fail("before opset 11, how it rounds when it shrinks is not defined");
  const std::string mode = transformation(call);
  const std::string rounding = is_old(call) ? "floor" : choice(call, "nearest_mode", "round_prefer_floor");
  std::vector<int64_t> positions(stretch.to);
  for (int64_t i = 0; i < stretch.to; ++i) {
    positions[i] = nearest(original_place<float>(stretch, mode, i), rounding, stretch.from);
    if (positions[i] != nearest(original_place<double>(stretch, mode, i), rounding, stretch.from)) {
      fail("which element is nearest depends on how a runtime rounds");
    }
  }
  return take(input, stretch.axis, positions);
}

/// The weights of linear or cubic interpolation.
class Filter {
 public:
  struct Tap {
    int64_t position;
    double weight;
  };

  Filter(const Call& call, const Stretch& stretch)
      : size_(stretch.from),
        cubic_(call.string_attribute("mode") == "cubic"),
        excludes_outside_(flag(call, "exclude_outside")),
        a_(cubic_ ? call.float_attribute("cubic_coeff_a") : 0),
        narrowing_(flag(call, "antialias") ? std::min(stretch.scale, 1.0) : 1.0) {}

  std::vector<Tap> taps_around(double place) const {
    const double reach = (cubic_ ? 2 : 1) / narrowing_;
    std::vector<Tap> taps;
    double total = 0;
    for (auto i = static_cast<int64_t>(std::floor(place - reach)) + 1; static_cast<double>(i) < place + reach; ++i) {
      if (excludes_outside_ && (i < 0 || i >= size_)) continue;
      taps.push_back({std::clamp<int64_t>(i, 0, size_ - 1), weight(std::abs(static_cast<double>(i) - place))});
      total += taps.back().weight;
    }
    if (total == 0) fail("a place in its result has no neighbour in its input");
    for (Tap& tap : taps) tap.weight /= total;
    return taps;
  }

 private:
  double weight(double distance) const {
    const double x = distance * narrowing_;
    if (!cubic_) return 1 - x;
    return x <= 1 ? ((a_ + 2) * x - (a_ + 3)) * x * x + 1 : a_ * (((x - 5) * x + 8) * x - 4);
  }

  int64_t size_;
  bool cubic_;
  bool excludes_outside_;
  double a_;
  double narrowing_;
};

Tensor interpolate(const Call& call, const Tensor& input, const Stretch& stretch) {
  if (input.dtype() != DType::kF32) fail("interpolation of {} is not implemented", to_string(input.dtype()));
  Extents extents = input.extents();
  extents[stretch.axis] = stretch.to;
  const int64_t blocks = extent_product(extents, 0, stretch.axis);
  const int64_t inner = extent_product(extents, stretch.axis + 1, extents.size());
  Tensor result = Tensor::allocate(DType::kF32, extents);
  const std::span<const float> source = input.values<float>();
  const std::span<float> target = result.mutable_values<float>();
  const std::string mode = transformation(call);
  const Filter filter(call, stretch);
  for (int64_t place = 0; place < stretch.to; ++place) {
    const std::vector<Filter::Tap> taps = filter.taps_around(original_place<float>(stretch, mode, place));
    for (int64_t block = 0; block < blocks; ++block) {
      for (int64_t i = 0; i < inner; ++i) {
        double sum = 0;
        for (const Filter::Tap& tap : taps)
          sum += tap.weight * source[(block * stretch.from + tap.position) * inner + i];
        // A runtime may multiply an infinity by the zero weight of a neighbour.
        if (!std::isfinite(sum)) fail("interpolation of elements that are not finite is not defined");
        target[(block * stretch.to + place) * inner + i] = static_cast<float>(sum);
      }
    }
  }
  return result;
}

/// Puts the extrapolation value wherever the region of interest leaves the input.
Tensor extrapolate(const Call& call, const Tensor& resized, const Stretch& stretch) {
  std::vector<int64_t> positions(stretch.to);
  for (int64_t i = 0; i < stretch.to; ++i) {
    const auto place = original_place<float>(stretch, "tf_crop_and_resize", i);
    positions[i] = place < 0 || place > static_cast<float>(stretch.from - 1) ? -1 : i;
  }
  const Tensor fill = Tensor::scalar(resized.dtype(), call.float_attribute("extrapolation_value"));
  return take(resized, stretch.axis, positions, fill);
}

/// For the axes that change.
std::vector<Stretch> stretches_of(const Evaluation& call, const Extents& extents) {
  const Extents& input = call.tensor(0).extents();
  const std::vector<size_t> axes = attribute_axes(call, input.size());
  const auto count = std::ssize(axes);
  const bool by_sizes = call.has_operand(kSizesOperand) && call.tensor(kSizesOperand).size() > 0;
  const bool crops = transformation(call) == "tf_crop_and_resize";
  if (crops && call.tensor(kRoiOperand).size() != 2 * count) fail("its roi must have {} entries", 2 * count);
  Extents from(count);
  for (int64_t i = 0; i < count; ++i) from[i] = input[axes[i]];
  const auto common = by_sizes ? common_scale(call, from, call.tensor(kSizesOperand).integers()) : std::nullopt;
  std::vector<Stretch> stretches;
  for (int64_t i = 0; i < count; ++i) {
    Stretch stretch{axes[i], from[i], extents[axes[i]], 1};
    stretch.scale = by_sizes ? common.value_or(static_cast<double>(stretch.to) / static_cast<double>(stretch.from))
                             : call.tensor(scales_operand(call)).number(i);
    if (crops) {
      stretch.start = call.tensor(kRoiOperand).number(i);
      stretch.end = call.tensor(kRoiOperand).number(count + i);
      if (!(std::abs(stretch.start) + std::abs(stretch.end) < 0x1p20)) fail("its roi is out of range");
    }
    if (stretch.scale == 1 && stretch.start == 0 && stretch.end == 1) continue;
    if (stretch.from == stretch.to && (extents == input || flag(call, "antialias"))) {
      fail("runtimes disagree on whether to resample to the same size");
    }
    stretches.push_back(stretch);
  }
  return stretches;
}

void evaluate_resize(Evaluation& call) {
  const Extents extents = call.result_extents();
  Tensor result = call.tensor(0);
  if (finish_if_empty(call)) return;
  if (result.size() == 0) fail("its input is empty");
  const std::string mode = call.string_attribute("mode");
  if (mode != "nearest" && mode != "linear" && mode != "cubic") fail("the mode '{}' is not known", printable(mode));
  const std::vector<Stretch> stretches = stretches_of(call, extents);
  for (const Stretch& stretch : stretches) {
    result = mode == "nearest" ? resize_nearest(call, result, stretch) : interpolate(call, result, stretch);
  }
  if (transformation(call) == "tf_crop_and_resize") {
    for (const Stretch& stretch : stretches) result = extrapolate(call, result, stretch);
  }
  call.set(0, std::move(result));
}

}  // namespace

std::vector<Semantics> resize_semantics() {
  return {
      {"Resize", infer_resize, evaluate_resize},
      {"Upsample", infer_resize, evaluate_resize},
  };
}

}  // namespace regraft::onnx
