#include "kernels/gemm_tile.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm_tile.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr int64_t kLineFloats = 16;

/// A panel is the columns that one pass over the depth sums. Its sums take three quarters of the registers.
constexpr int64_t kPanelVectors = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 4 : 2;
constexpr int64_t kPanelColumns = kPanelVectors * kLanes;

/// Steps of the depth between two prefetches.
constexpr int64_t kFetchPeriod = 4;
constexpr int kSecondLevel = 2;

/// A short panel repeats its last column, because a zero times an infinity would raise a flag.
void pack_panels(Matrix b, ProductSize size, TileRow* packed) {
  auto* panel = reinterpret_cast<float*>(packed);
  for (int64_t first = 0; first < size.columns; first += kPanelColumns, panel += kPanelColumns * size.depth) {
    if (first + kPanelColumns <= size.columns && b.column_stride == 1) {
      for (int64_t k = 0; k < size.depth; ++k)
        std::memcpy(panel + k * kPanelColumns, b.data + k * b.row_stride + first, kPanelColumns * sizeof(float));
      continue;
    }
    for (int64_t top = 0; top < size.depth; top += kLineFloats) {
      const int64_t bottom = std::min(size.depth, top + kLineFloats);
      for (int64_t j = 0; j < kPanelColumns; ++j) {
        const float* column = b.data + std::min(first + j, size.columns - 1) * b.column_stride;
        for (int64_t k = top; k < bottom; ++k) panel[k * kPanelColumns + j] = column[k * b.row_stride];
      }
    }
  }
}

template <int64_t kRows, int64_t kVectors>
void multiply_panel(const TileProduct& tile, int64_t first) {
  decltype(hn::Zero(kFloats)) sums[kRows * kVectors];
#pragma GCC unroll 24
  for (auto& sum : sums) sum = hn::Zero(kFloats);
  const Matrix layout = tile.a;
  const float* a = layout.data;
  const float* b = reinterpret_cast<const float*>(tile.packed_b) + first * tile.size.depth;
  const float* const end = b + tile.size.depth * kPanelColumns;
  const auto step = [&]() HWY_ATTR {
#pragma GCC unroll 6
    for (int64_t i = 0; i < kRows; ++i) {
      const auto factor = hn::Set(kFloats, a[i * layout.row_stride]);
#pragma GCC unroll 4
      for (int64_t j = 0; j < kVectors; ++j)
        sums[i * kVectors + j] = hn::MulAdd(factor, hn::Load(kFloats, b + j * kLanes), sums[i * kVectors + j]);
    }
    a += layout.column_stride;
    b += kPanelColumns;
  };
  // A row need not start a line, and the tile before has fetched the line of its first element.
  const int64_t ahead = tile.column_to_fetch + first + kLineFloats - 1;
  for (const float* row : tile.rows_to_fetch) {
    if (end - b < kFetchPeriod * kPanelColumns) break;
#pragma GCC unroll 4
    for (int64_t j = 0; j < kVectors * kLanes; j += kLineFloats) __builtin_prefetch(row + ahead + j);
#pragma GCC unroll 1
    for (int64_t k = 0; k < kFetchPeriod; ++k) step();
  }
  if (tile.packed_to_fetch != nullptr) {
    const float* later = reinterpret_cast<const float*>(tile.packed_to_fetch) + first * tile.size.depth / kFetchPeriod;
    for (; end - b >= kFetchPeriod * kPanelColumns; later += kPanelColumns) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < kPanelColumns; j += kLineFloats) __builtin_prefetch(later + j, 0, kSecondLevel);
#pragma GCC unroll 1
      for (int64_t k = 0; k < kFetchPeriod; ++k) step();
    }
  }
  while (b != end) step();
  if (const TileRow* partial = tile.partial_sums) {
#pragma GCC unroll 24
    for (int64_t i = 0; i < kRows * kVectors; ++i)
      sums[i] = hn::Add(sums[i], hn::Load(kFloats, partial[i / kVectors].values + first + i % kVectors * kLanes));
  }
  TileRow* const result = tile.sums;
#pragma GCC unroll 24
  for (int64_t i = 0; i < kRows * kVectors; ++i)
    hn::Store(sums[i], kFloats, result[i / kVectors].values + first + i % kVectors * kLanes);
}

template <size_t... kIndex>
constexpr auto panel_kernels(std::index_sequence<kIndex...> /*indices*/) {
  return std::array{&multiply_panel<kIndex / kPanelVectors + 1, kIndex % kPanelVectors + 1>...};
}

void multiply_panels(const TileProduct& tile) {
  static constexpr auto kKernels = panel_kernels(std::make_index_sequence<kTileRows * kPanelVectors>());
  for (int64_t first = 0; first < tile.size.columns; first += kPanelColumns) {
    const int64_t vectors = std::min(kPanelVectors, (tile.size.columns - first + kLanes - 1) / kLanes);
    kKernels[(tile.size.rows - 1) * kPanelVectors + vectors - 1](tile, first);
  }
}

}  // namespace
}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {

void pack_tile_columns(Matrix b, ProductSize size, TileRow* packed) { REGRAFT_DISPATCH(pack_panels)(b, size, packed); }

void multiply_tile(const TileProduct& tile) { REGRAFT_DISPATCH(multiply_panels)(tile); }

}  // namespace regraft::kernels
#endif
