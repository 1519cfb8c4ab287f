#include "kernels/transpose.h"

#include <algorithm>
#include <cstring>

#include "kernels/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace regraft::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// A part of both matrices that fits the first-level cache. Strides are in bytes.
struct Tile {
  const std::byte* source;
  std::byte* target;
  int64_t source_stride;
  int64_t target_stride;
  int64_t rows;
  int64_t columns;
};

HWY_INLINE void move_elements(const Tile& tile, int64_t size) {
  for (int64_t j = 0; j < tile.columns; ++j) {
    for (int64_t i = 0; i < tile.rows; ++i) {
      std::memcpy(tile.target + j * tile.target_stride + i * size, tile.source + i * tile.source_stride + j * size,
                  size);
    }
  }
}

/// Moves 4-byte elements, in squares of four by four where they fill the tile.
void move_words(const Tile& tile) {
#if HWY_TARGET != HWY_SCALAR
  if (tile.rows % 4 == 0 && tile.columns % 4 == 0) {
    const hn::Full128<uint8_t> bytes;
    const hn::Full128<uint32_t> words;
    for (int64_t j = 0; j < tile.columns; j += 4) {
      for (int64_t i = 0; i < tile.rows; i += 4) {
        const auto* from = reinterpret_cast<const uint8_t*>(tile.source + i * tile.source_stride + j * 4);
        auto* to = reinterpret_cast<uint8_t*>(tile.target + j * tile.target_stride + i * 4);
        const auto a = hn::BitCast(words, hn::LoadU(bytes, from));
        const auto b = hn::BitCast(words, hn::LoadU(bytes, from + tile.source_stride));
        const auto c = hn::BitCast(words, hn::LoadU(bytes, from + 2 * tile.source_stride));
        const auto d = hn::BitCast(words, hn::LoadU(bytes, from + 3 * tile.source_stride));
        const auto ac_low = hn::InterleaveLower(words, a, c);
        const auto bd_low = hn::InterleaveLower(words, b, d);
        const auto ac_high = hn::InterleaveUpper(words, a, c);
        const auto bd_high = hn::InterleaveUpper(words, b, d);
        hn::StoreU(hn::BitCast(bytes, hn::InterleaveLower(words, ac_low, bd_low)), bytes, to);
        hn::StoreU(hn::BitCast(bytes, hn::InterleaveUpper(words, ac_low, bd_low)), bytes, to + tile.target_stride);
        hn::StoreU(hn::BitCast(bytes, hn::InterleaveLower(words, ac_high, bd_high)), bytes,
                   to + 2 * tile.target_stride);
        hn::StoreU(hn::BitCast(bytes, hn::InterleaveUpper(words, ac_high, bd_high)), bytes,
                   to + 3 * tile.target_stride);
      }
    }
    return;
  }
#endif
  move_elements(tile, 4);
}

void transpose_tiles(const std::byte* source, std::byte* target, int64_t rows, int64_t columns, int64_t size) {
  constexpr int64_t kSide = 32;
  for (int64_t i = 0; i < rows; i += kSide) {
    for (int64_t j = 0; j < columns; j += kSide) {
      const Tile tile{source + (i * columns + j) * size, target + (j * rows + i) * size, columns * size, rows * size,
                      std::min(kSide, rows - i),         std::min(kSide, columns - j)};
      // A size that the compiler sees turns each copy into one instruction.
      switch (size) {
        case 1: move_elements(tile, 1); break;
        case 2: move_elements(tile, 2); break;
        case 4: move_words(tile); break;
        case 8: move_elements(tile, 8); break;
        default: move_elements(tile, size);
      }
    }
  }
}

}  // namespace
}  // namespace regraft::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace regraft::kernels {

void transpose(const void* source, void* target, int64_t rows, int64_t columns, size_t element_size) {
  if (rows == 0 || columns == 0) return;
  REGRAFT_DISPATCH(transpose_tiles)
  (static_cast<const std::byte*>(source), static_cast<std::byte*>(target), rows, columns,
   static_cast<int64_t>(element_size));
}

}  // namespace regraft::kernels
#endif
