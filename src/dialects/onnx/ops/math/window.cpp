#include "dialects/onnx/ops/math/window.h"

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace regraft::onnx::math {
namespace {

/// The most that a kernel's size, a stride, a dilation or a padding may be. No product of two overflows.
constexpr int64_t kLargestStep = int64_t{1} << 24;

enum class Padding : uint8_t { kExplicit, kValid, kSameUpper, kSameLower };

Padding padding_of(const Call& call) {
  if (!call.has_attribute("auto_pad")) return Padding::kExplicit;
  const std::string mode = call.string_attribute("auto_pad");
  if (mode == "NOTSET" || mode.empty()) return Padding::kExplicit;
  if (mode == "VALID") return Padding::kValid;
  if (mode != "SAME_UPPER" && mode != "SAME_LOWER") fail("'{}' is no kind of padding", printable(mode));
  return mode == "SAME_UPPER" ? Padding::kSameUpper : Padding::kSameLower;
}

bool is_same(Padding padding) { return padding == Padding::kSameUpper || padding == Padding::kSameLower; }

/// A list whose default is the least value that it may hold.
std::vector<int64_t> steps_attribute(const Call& call, std::string_view name, size_t count, int64_t least) {
  std::vector<int64_t> values = call.has_attribute(name) ? call.ints_attribute(name) : std::vector<int64_t>();
  if (values.empty()) values.assign(count, least);
  if (values.size() != count) fail("the attribute '{}' must have {} values", name, count);
  for (const int64_t value : values) {
    if (value < least || value > kLargestStep)
      fail("the attribute '{}' must be from {} to {}", name, least, kLargestStep);
  }
  return values;
}

Dim reach(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

void split_padding(WindowAxis& axis, Dim excess, Padding padding) {
  const Dim total = max(excess, 0);
  axis.before = padding == Padding::kSameUpper ? floor_div(total, 2) : ceil_div(total, 2);
  axis.after = total - axis.before;
}

void count_places(WindowAxis& axis, WindowKind kind, Padding padding, bool rounds_up) {
  if (is_same(padding)) {
    // ONNX Runtime pads a pool as if it had no dilation.
    if (kind == WindowKind::kPool && axis.dilation > 1 && !axis.kernel.is(1)) return;
    axis.places = ceil_div(axis.image, axis.stride);
    const Dim excess = (axis.places - 1) * axis.stride + reach(axis) - axis.image;
    split_padding(axis, excess, padding);
    // Where a long stride leaves so much of the image over, ONNX Runtime skips some at the start too.
    if (excess.highest() < (kind == WindowKind::kPool ? -1 : -2)) axis.before = Dim();
    return;
  }
  const Dim spare = axis.after - reach(axis) + axis.stride;
  const Dim rounded_down = floor_div(axis.image + (axis.before + spare), axis.stride);
  // Rounding up adds no place that starts beyond the image.
  axis.places = rounds_up ? ceil_div(axis.image + (axis.before + min(spare, 0)), axis.stride) : rounded_down;
  const bool disputed = rounds_up && (padding == Padding::kValid ? axis.places != rounded_down
                                                                 : less(axis.after, reach(axis)) != Answer::kYes);
  if (disputed || axis.places.highest() < 1) axis.places = Dim();
}

void size_image(WindowAxis& axis, Padding padding, int64_t extra, const int64_t* wanted) {
  const Dim full = (axis.places - 1) * axis.stride + reach(axis) + extra;
  if (wanted == nullptr && !is_same(padding)) {
    axis.image = full - axis.before - axis.after;
  } else if (wanted != nullptr || less_equal(axis.stride, reach(axis) + extra) == Answer::kYes) {
    axis.image = wanted != nullptr ? *wanted : axis.places * axis.stride;
    split_padding(axis, full - axis.image, padding);
  }
  if (axis.image.highest() < 0) fail("the result would have a negative size");
  if (full.is_unknown() && axis.places.is_static() && axis.kernel.is_static()) fail("the result is too large");
}

}  // namespace

std::vector<WindowAxis> window_of(const Call& call, WindowKind kind, std::span<const Dim> input,
                                  std::span<const Dim> kernel) {
  const size_t rank = input.size();
  const Padding padding = padding_of(call);
  const std::vector<int64_t> strides = steps_attribute(call, "strides", rank, 1);
  const std::vector<int64_t> dilations = steps_attribute(call, "dilations", rank, 1);
  const std::vector<int64_t> pads = steps_attribute(call, "pads", 2 * rank, 0);
  const std::vector<int64_t> extras = steps_attribute(call, "output_padding", rank, 0);
  const std::vector<int64_t> wanted =
      call.has_attribute("output_shape") ? call.ints_attribute("output_shape") : Extents();
  if (!wanted.empty() && wanted.size() != rank && wanted.size() != rank + 2)
    fail("'output_shape' has the wrong length");
  const bool rounds_up = call.has_attribute("ceil_mode") && call.int_attribute("ceil_mode") != 0;

  std::vector<WindowAxis> window;
  for (size_t i = 0; i < rank; ++i) {
    if (kernel[i].highest() < 1 || kernel[i].lowest() > kLargestStep)
      fail("a kernel's size must be from 1 to {}", kLargestStep);
    WindowAxis axis{Dim(), Dim(), kernel[i], strides[i], dilations[i]};
    if (padding == Padding::kExplicit) {
      axis.before = pads[i];
      axis.after = pads[rank + i];
    }
    if (kind == WindowKind::kTransposed) {
      axis.places = input[i];
      size_image(axis, padding, extras[i], wanted.empty() ? nullptr : &wanted[wanted.size() - rank + i]);
    } else {
      axis.image = input[i];
      count_places(axis, kind, padding, rounds_up);
    }
    window.push_back(axis);
  }
  return window;
}

std::vector<Overlap> overlaps_of(std::span<const WindowAxis> window) {
  if (std::ranges::any_of(window, [](const WindowAxis& axis) { return axis.image.is(0) || axis.places.is(0); }))
    return {};
  std::vector<Overlap> overlaps = {{0, 0, 0, 1}};
  for (const WindowAxis& axis : window) {
    if (!axis.before.is_static()) fail("runtimes differ on where the windows start");
    const bool is_last = &axis == &window.back();
    std::vector<Overlap> longer;
    for (int64_t tap = 0; tap < axis.kernel.value(); ++tap) {
      const int64_t shift = tap * axis.dilation - axis.before.value();
      const int64_t first = max(ceil_div(-shift, axis.stride), 0).value();
      const int64_t end = min(ceil_div(axis.image - shift, axis.stride), axis.places).value();
      const int64_t length = is_last ? end - first : 1;
      for (size_t i = 0; first < end && i < overlaps.size(); ++i) {
        const Overlap& outer = overlaps[i];
        // A pool's kernel may have more taps than an integer counts. It has no use for their numbers.
        const auto number = static_cast<int64_t>(static_cast<uint64_t>(outer.tap) * axis.kernel.value() + tap);
        for (int64_t place = first; place < end; place += length) {
          longer.push_back({number, outer.place * axis.places.value() + place,
                            outer.pixel * axis.image.value() + place * axis.stride + shift, length});
        }
      }
    }
    overlaps = std::move(longer);
  }
  std::ranges::stable_sort(overlaps, {}, &Overlap::tap);
  return overlaps;
}

}  // namespace regraft::onnx::math
