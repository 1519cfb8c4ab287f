#pragma once

#include "kernels/gemm.h"

// The part of the product that is compiled for each target.

namespace regraft::kernels {

/// Packs the first `size.columns` columns of `b`, a tile's at most, into `size.depth` rows.
void pack_tile_columns(Matrix b, ProductSize size, TileRow* packed);

struct TileProduct {
  ProductSize size;
  Matrix a;
  const TileRow* packed_b;

  /// Null, or what an earlier part of the depth has summed. It may be `sums`.
  const TileRow* partial_sums;
  TileRow* sums;
  std::span<const float* const> rows_to_fetch;
  int64_t column_to_fetch;

  /// Null, or a quarter as many packed rows as the depth, which a later tile will need.
  const TileRow* packed_to_fetch;
};

void multiply_tile(const TileProduct& tile);

}  // namespace regraft::kernels
