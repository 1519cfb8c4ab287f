#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Products raise floating-point flags only for the sums and products that the result needs.

namespace regraft::kernels {

/// A matrix in any layout. Strides count elements.
struct Matrix {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

/// The sizes of a product: `rows` by `depth`, times `depth` by `columns`.
struct ProductSize {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

/// Writes `a` times `b` to `result`, whose rows are `result_stride` apart and overlap neither.
void gemm(ProductSize size, Matrix a, Matrix b, float* result, int64_t result_stride);

inline constexpr int64_t kTileRows = 6;
inline constexpr int64_t kTileColumns = 64;

struct alignas(64) TileRow {
  float values[kTileColumns];
};

/// A part of a product.
struct Block {
  int64_t row;
  int64_t column;
  int64_t rows;
  int64_t columns;
};

/// Takes a product tile by tile, each while it is in the first-level cache.
class TileConsumer {
 public:
  /// Announces the next tiles, which lie side by side. Returns the rows in memory that `take` will touch, from the
  /// product's first column. A tile's part of them is fetched while it is summed.
  virtual std::span<const float* const> expect(Block /*strip*/) { return {}; }

  /// Past the tile's columns, the rows hold stale numbers.
  virtual void take(const Block& tile, const TileRow* sums) = 0;

 protected:
  ~TileConsumer() = default;
};

/// The right side of a product in the order in which the active target reads it.
std::vector<TileRow> pack(Matrix b, int64_t depth, int64_t columns);

/// A product cut into blocks, which may be computed in any order and on any thread.
class BlockedProduct {
 public:
  explicit BlockedProduct(ProductSize size);

  int64_t block_count() const { return row_blocks_ * column_blocks_; }

  /// `packed_b` is `pack(b)`, or empty to pack what the block needs.
  void compute(int64_t index, Matrix a, Matrix b, std::span<const TileRow> packed_b, TileConsumer& consumer) const;

 private:
  ProductSize size_;
  ProductSize block_;
  int64_t row_blocks_;
  int64_t column_blocks_;
};

}  // namespace regraft::kernels
