#include "kernels/gemm.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

/// A tile's sums take twelve of the sixteen registers of AVX2.
constexpr int64_t kTileRows = 6;
constexpr int64_t kTileColumns = 2 * kLanes;

/// A packed block of `b` stays in the second-level cache, and a panel of `a` in the first. The depth
/// is the same on all targets, since it decides the order of rounding.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = 384;

/// Copies `depth` slices of `width` elements into slices of `kWidth`. A short slice repeats its last
/// element, because a zero times an infinity would raise a flag.
template <int64_t kWidth>
void pack(const float* source, int64_t width, int64_t width_stride, int64_t depth, int64_t depth_stride, float* panel) {
  if (width == kWidth && width_stride == 1) {
    for (int64_t k = 0; k < depth; ++k)
      std::memcpy(panel + k * kWidth, source + k * depth_stride, kWidth * sizeof(float));
    return;
  }
  for (int64_t i = 0; i < kWidth; ++i) {
    const float* line = source + std::min(i, width - 1) * width_stride;
    for (int64_t k = 0; k < depth; ++k) panel[k * kWidth + i] = line[k * depth_stride];
  }
}

/// Writes the product of two panels to a whole tile, or adds it.
void multiply_panels(const float* a, const float* b, int64_t depth, float* tile, int64_t stride, bool adds) {
  decltype(hn::Zero(kFloats)) sums[kTileRows][2];
#pragma GCC unroll 6
  for (auto& row : sums) row[0] = row[1] = hn::Zero(kFloats);
  for (int64_t k = 0; k < depth; ++k) {
    const auto left = hn::Load(kFloats, b + k * kTileColumns);
    const auto right = hn::Load(kFloats, b + k * kTileColumns + kLanes);
#pragma GCC unroll 6
    for (int64_t i = 0; i < kTileRows; ++i) {
      const auto factor = hn::Set(kFloats, a[k * kTileRows + i]);
      sums[i][0] = hn::MulAdd(factor, left, sums[i][0]);
      sums[i][1] = hn::MulAdd(factor, right, sums[i][1]);
    }
  }
#pragma GCC unroll 12
  for (int64_t i = 0; i < 2 * kTileRows; ++i) {
    float* place = tile + i / 2 * stride + i % 2 * kLanes;
    const auto sum = sums[i / 2][i % 2];
    hn::StoreU(adds ? hn::Add(hn::LoadU(kFloats, place), sum) : sum, kFloats, place);
  }
}

/// The same for a tile that the edge of the result cuts to `size`.
void multiply_cut_panels(const float* a, const float* b, ProductSize size, float* tile, int64_t stride, bool adds) {
  float whole[kTileRows * kTileColumns];
  multiply_panels(a, b, size.depth, whole, kTileColumns, false);
  for (int64_t i = 0; i < size.rows; ++i) {
    for (int64_t j = 0; j < size.columns; ++j) {
      float& place = tile[i * stride + j];
      place = adds ? place + whole[i * kTileColumns + j] : whole[i * kTileColumns + j];
    }
  }
}

void multiply_block(ProductSize size, Matrix a, const float* packed_b, float* result, int64_t stride, bool adds) {
  float panel[kTileRows * kBlockDepth];
  for (int64_t i = 0; i < size.rows; i += kTileRows) {
    const int64_t rows = std::min(kTileRows, size.rows - i);
    pack<kTileRows>(a.data + i * a.row_stride, rows, a.row_stride, size.depth, a.column_stride, panel);
    for (int64_t j = 0; j < size.columns; j += kTileColumns) {
      const int64_t columns = std::min(kTileColumns, size.columns - j);
      float* tile = result + i * stride + j;
      if (rows == kTileRows && columns == kTileColumns) {
        multiply_panels(panel, packed_b + j * size.depth, size.depth, tile, stride, adds);
      } else {
        multiply_cut_panels(panel, packed_b + j * size.depth, {rows, columns, size.depth}, tile, stride, adds);
      }
    }
  }
}

void multiply(ProductSize size, Matrix a, Matrix b, float* result, int64_t stride) {
  struct alignas(64) Line {
    float values[16];
  };
  const int64_t capacity = std::min(kBlockDepth, size.depth) * (std::min(kBlockColumns, size.columns) + kTileColumns);
  const auto lines = std::make_unique_for_overwrite<Line[]>(capacity / 16 + 1);
  auto* packed = reinterpret_cast<float*>(lines.get());
  for (int64_t j = 0; j < size.columns; j += kBlockColumns) {
    const int64_t columns = std::min(kBlockColumns, size.columns - j);
    for (int64_t k = 0; k < size.depth; k += kBlockDepth) {
      const int64_t depth = std::min(kBlockDepth, size.depth - k);
      for (int64_t first = 0; first < columns; first += kTileColumns) {
        pack<kTileColumns>(b.data + k * b.row_stride + (j + first) * b.column_stride,
                           std::min(kTileColumns, columns - first), b.column_stride, depth, b.row_stride,
                           packed + first * depth);
      }
      const Matrix slab{a.data + k * a.column_stride, a.row_stride, a.column_stride};
      multiply_block({size.rows, columns, depth}, slab, packed, result + j, stride, k > 0);
    }
  }
}

}  // namespace
}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {

void gemm(ProductSize size, Matrix a, Matrix b, float* result, int64_t result_stride) {
  if (size.rows == 0 || size.columns == 0) return;
  if (size.depth == 0) {
    for (int64_t i = 0; i < size.rows; ++i) std::fill_n(result + i * result_stride, size.columns, 0.0F);
    return;
  }
  REGRAFT_DISPATCH(multiply)(size, a, b, result, result_stride);
}

}  // namespace regraft::kernels
#endif
