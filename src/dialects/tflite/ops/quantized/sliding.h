#pragma once

#include <algorithm>

#include "ir/evaluation.h"

namespace regraft::tfl::quantized {

/// Along one axis, tap `k` of the kernel at place `p` lies on the image's element `pixel(p, k)`.
struct Slide {
  int64_t image;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t before;

  int64_t pixel(int64_t place, int64_t tap) const { return place * stride + tap * dilation - before; }

  /// The taps that lie on the image are those from `first_tap` up to `end_tap`, which is left out.
  int64_t first_tap(int64_t place) const { return taps_before(0, place); }
  int64_t end_tap(int64_t place) const { return taps_before(image, place); }

 private:
  int64_t taps_before(int64_t limit, int64_t place) const {
    return std::clamp<int64_t>((limit - pixel(place, 0) + dilation - 1) / dilation, 0, kernel);
  }
};

struct Window {
  Slide rows;
  Slide columns;

  /// Visits the row-major positions of each tap that lies on the image, and of its pixel.
  template <typename Visit>
  void for_each_tap(int64_t row, int64_t column, const Visit& visit) const {
    const int64_t first = columns.first_tap(column), end = columns.end_tap(column);
    for (int64_t y = rows.first_tap(row), last = rows.end_tap(row); y < last; ++y) {
      for (int64_t x = first; x < end; ++x) {
        visit(y * columns.kernel + x, rows.pixel(row, y) * columns.image + columns.pixel(column, x));
      }
    }
  }
};

/// From the node's padding, strides and, if it `dilates`, dilations. `image` is NHWC.
Window window_of(const Call& call, const Extents& image, int64_t kernel_height, int64_t kernel_width, bool dilates);

/// Throws an `Error` unless they have rank 4.
const Extents& image_extents(const Extents& extents);

}  // namespace regraft::tfl::quantized
