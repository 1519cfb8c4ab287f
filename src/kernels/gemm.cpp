#include "kernels/gemm.h"

#include <algorithm>

#include "kernels/gemm_tile.h"

namespace regraft::kernels {
namespace {

/// The same on all targets, since it decides the order of rounding.
constexpr int64_t kLargestBlockDepth = 512;

/// A block's packed part of `b` has about this many elements, which stay in the second-level cache.
constexpr int64_t kPackedElements = 64 << 10;

/// Enough to pay for packing, and few enough that threads share the work evenly.
constexpr int64_t kLargestBlockRows = 32 * kTileRows;

int64_t parts(int64_t total, int64_t part) { return (total + part - 1) / part; }

/// The multiple of `unit` that cuts `total` most evenly into parts of at most `largest`.
int64_t even_part(int64_t total, int64_t largest, int64_t unit = 1) {
  return total == 0 ? unit : parts(parts(total, parts(total, largest)), unit) * unit;
}

const float* at(Matrix matrix, int64_t row, int64_t column) {
  return matrix.data + row * matrix.row_stride + column * matrix.column_stride;
}

/// Packs a part of `b` that is one block deep. Each tile's columns start `stride` rows after the last's.
void pack_block(Matrix b, Block part, TileRow* packed, int64_t stride) {
  for (int64_t j = 0; j < part.columns; j += kTileColumns, packed += stride) {
    pack_tile_columns({at(b, part.row, part.column + j), b.row_stride, b.column_stride},
                      {0, std::min(kTileColumns, part.columns - j), part.rows}, packed);
  }
}

TileRow* at_least(std::vector<TileRow>& buffer, int64_t rows) {
  if (std::ssize(buffer) < rows) buffer.resize(rows);
  return buffer.data();
}

class TileWriter final : public TileConsumer {
 public:
  TileWriter(float* result, int64_t stride) : result_(result), stride_(stride) {}

  void take(const Block& tile, const TileRow* sums) override {
    for (int64_t i = 0; i < tile.rows; ++i)
      std::copy_n(sums[i].values, tile.columns, result_ + (tile.row + i) * stride_ + tile.column);
  }

 private:
  float* result_;
  int64_t stride_;
};

}  // namespace

std::vector<TileRow> pack(Matrix b, int64_t depth, int64_t columns) {
  std::vector<TileRow> packed(parts(columns, kTileColumns) * depth);
  const int64_t block_depth = even_part(depth, kLargestBlockDepth);
  for (int64_t k = 0; k < depth && columns > 0; k += block_depth)
    pack_block(b, {k, 0, std::min(block_depth, depth - k), columns}, &packed[k], depth);
  return packed;
}

BlockedProduct::BlockedProduct(ProductSize size) : size_(size) {
  block_.depth = even_part(size.depth, kLargestBlockDepth);
  block_.columns =
      even_part(size.columns, parts(kPackedElements / block_.depth, kTileColumns) * kTileColumns, kTileColumns);
  block_.rows = even_part(size.rows, kLargestBlockRows, kTileRows);
  row_blocks_ = parts(size.rows, block_.rows);
  column_blocks_ = parts(size.columns, block_.columns);
}

void BlockedProduct::compute(int64_t index, Matrix a, Matrix b, std::span<const TileRow> packed_b,
                             TileConsumer& consumer) const {
  thread_local std::vector<TileRow> packing_buffer;
  thread_local std::vector<TileRow> partial_buffer;
  const int64_t row = index % row_blocks_ * block_.rows;
  const int64_t column = index / row_blocks_ * block_.columns;
  const int64_t rows = std::min(block_.rows, size_.rows - row);
  const int64_t columns = std::min(block_.columns, size_.columns - column);
  const int64_t tiles_across = parts(columns, kTileColumns);
  TileRow* const partials = at_least(partial_buffer, size_.depth > block_.depth ? block_.rows * tiles_across : 0);
  TileRow sums[kTileRows] = {};
  for (int64_t k = 0; k == 0 || k < size_.depth; k += block_.depth) {
    const int64_t depth = std::min(block_.depth, size_.depth - k);
    const bool is_last = k + depth == size_.depth;
    const int64_t stride = packed_b.empty() ? depth : size_.depth;
    const TileRow* const packed = packed_b.empty() ? at_least(packing_buffer, tiles_across * depth)
                                                   : &packed_b[column / kTileColumns * stride + k];
    if (packed_b.empty()) pack_block(b, {k, column, depth, columns}, packing_buffer.data(), stride);
    // With few rows, waiting for the weights would take a sixth of the time. So four strips fetch the next ones.
    const int64_t next =
        (is_last ? column + block_.columns : column) / kTileColumns * stride + (is_last ? 0 : k + depth);
    const bool fetches = !packed_b.empty() && row_blocks_ == 1;
    for (int64_t i = 0; i < rows; i += kTileRows) {
      const int64_t quarter = i / kTileRows - 1;
      const int64_t height = std::min(kTileRows, rows - i);
      TileProduct tile{.size = {height, 0, depth}, .a = {at(a, row + i, k), a.row_stride, a.column_stride}};
      if (is_last) tile.rows_to_fetch = consumer.expect({row + i, column, height, columns});
      for (int64_t j = 0; j < tiles_across; ++j) {
        const int64_t place = i * tiles_across + j * kTileRows;
        tile.size.columns = std::min(kTileColumns, columns - j * kTileColumns);
        tile.packed_b = packed + j * stride;
        tile.partial_sums = k > 0 ? partials + place : nullptr;
        tile.sums = is_last ? sums : partials + place;
        tile.column_to_fetch = column + j * kTileColumns;
        const int64_t later = next + j * stride + quarter * depth / 4;
        const bool is_needed = fetches && 0 <= quarter && quarter < 4 && later + depth / 4 <= std::ssize(packed_b);
        tile.packed_to_fetch = is_needed ? &packed_b[later] : nullptr;
        multiply_tile(tile);
        if (is_last) consumer.take({row + i, tile.column_to_fetch, height, tile.size.columns}, sums);
      }
    }
  }
}

void gemm(ProductSize size, Matrix a, Matrix b, float* result, int64_t result_stride) {
  const BlockedProduct product(size);
  TileWriter writer(result, result_stride);
  for (int64_t block = 0; block < product.block_count(); ++block) product.compute(block, a, b, {}, writer);
}

}  // namespace regraft::kernels
