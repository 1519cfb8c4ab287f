#include "fuse/runtime/fused_product.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "support/error.h"

namespace regraft::fuse {
namespace {

using kernels::Block;
using kernels::kTileColumns;
using kernels::kTileRows;
using kernels::TileRow;
using kernels::TileView;
using Sizes = std::span<const int64_t>;

int64_t count_of(Sizes sizes) { return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies()); }

/// A factor as a batch of matrices.
struct Factor {
  Factor(const Array& array, bool is_transposed) : data(array.data), transposed(is_transposed) {
    if (array.extents.size() < 2) fail("a factor has the rank {}, and must be a matrix", array.extents.size());
    batch = Sizes(array.extents).first(array.extents.size() - 2);
    rows = array.extents.end()[transposed ? -1 : -2];
    columns = array.extents.end()[transposed ? -2 : -1];
  }

  kernels::Matrix matrix(int64_t index) const {
    return {data + index * rows * columns, transposed ? 1 : columns, transposed ? rows : 1};
  }

  const float* data;
  bool transposed;
  Sizes batch;
  int64_t rows;
  int64_t columns;
};

std::vector<int64_t> broadcast_strides(Sizes from, Sizes to, size_t operand) {
  if (from.size() > to.size()) fail("operand {} has more axes than the product", operand);
  std::vector<int64_t> strides(to.size());
  int64_t stride = 1;
  for (int64_t axis = -1; axis >= -std::ssize(from); stride *= from.end()[axis--]) {
    if (from.end()[axis] == 1) continue;
    if (from.end()[axis] != to.end()[axis])
      fail("operand {} has the size {} where the product has {}", operand, from.end()[axis], to.end()[axis]);
    strides.end()[axis] = stride;
  }
  return strides;
}

}  // namespace

/// Runs the schedule on each tile. Operands and results are used in place where a tile's rows are whole vectors and
/// evenly spaced there, and go through a buffer otherwise.
class FusedRun::Epilogue final : public kernels::TileConsumer {
 public:
  Epilogue(const FusedRun& run, int64_t first_row, std::span<float* const> results)
      : run_(run), schedule_(run.kernel_.schedule_), first_row_(first_row), results_(results) {
    const size_t view_count = schedule_.first_temporary() + schedule_.temporary_count;
    memory_.buffers.resize(std::max(memory_.buffers.size(), view_count * kTileRows));
    memory_.views.resize(view_count);
    memory_.strips.resize(schedule_.operand_count);
    for (size_t view = 0; view < view_count; ++view) use_buffer(view);
    for (size_t i = 0; i < schedule_.numbers.size(); ++i)
      memory_.views[schedule_.first_number() + i] = {const_cast<float*>(schedule_.numbers[i].values), 0};
  }

  std::span<const float* const> expect(Block tile) override {
    start_strip(tile);
    std::vector<const float*>& rows = memory_.rows_to_fetch;
    rows.clear();
    for (const Strip& strip : memory_.strips) {
      if (!strip.has_columns || strip.rows[0] == strip.rows[tile.rows - 1]) continue;
      for (int64_t i = 0; i < tile.rows; ++i) rows.push_back(strip.rows[i]);
    }
    for (size_t result = 0; result < results_.size(); ++result) {
      for (int64_t i = 0; i < tile.rows; ++i) rows.push_back(place(result, tile, i) - tile.column);
    }
    return rows;
  }

  void take(const Block& tile, const TileRow* sums) override {
    const bool is_whole = tile.columns % kernels::kColumnUnit == 0;
    TileView* const views = memory_.views.data();
    views[0] = {const_cast<float*>(sums->values), kTileColumns};
    for (size_t i = 0; i < schedule_.operand_count; ++i) view_operand(1 + i, memory_.strips[i], tile);
    for (size_t i = 0; i < results_.size(); ++i) {
      views[schedule_.first_result() + i] = {place(i, tile, 0), run_.size_.columns};
      if (!is_whole) use_buffer(schedule_.first_result() + i);
    }
    for (const Schedule::Call& call : schedule_.calls) call.compute(views, call.views, tile.rows, tile.columns);
    for (size_t i = 0; i < results_.size() && !is_whole; ++i) {
      for (int64_t row = 0; row < tile.rows; ++row)
        std::copy_n(buffer(schedule_.first_result() + i)[row].values, tile.columns, place(i, tile, row));
    }
  }

 private:
  /// An operand's rows for the tiles of one row.
  struct Strip {
    std::array<const float*, kTileRows> rows;
    bool has_columns;
    bool is_even;
  };

  /// Kept from task to task, so that a small product allocates nothing.
  struct Memory {
    std::vector<TileRow> buffers;
    std::vector<TileView> views;
    std::vector<Strip> strips;
    std::vector<const float*> rows_to_fetch;
  };

  static Memory& thread_memory() {
    thread_local Memory memory;
    return memory;
  }

  TileRow* buffer(size_t view) { return &memory_.buffers[view * kTileRows]; }
  void use_buffer(size_t view) { memory_.views[view] = {buffer(view)->values, kTileColumns}; }

  float* place(size_t result, const Block& tile, int64_t row) const {
    return results_[result] + (first_row_ + tile.row + row) * run_.size_.columns + tile.column;
  }

  void start_strip(Block tile) {
    const size_t row_axes = run_.extents_.size() - 1;
    const int64_t height = run_.extents_[row_axes - 1];
    const int64_t first = first_row_ + tile.row;
    const bool is_one_matrix = first % height + tile.rows <= height;
    for (size_t operand = 0; operand < schedule_.operand_count; ++operand) {
      const std::vector<int64_t>& strides = run_.strides_[kFactorCount + operand];
      const float* data = run_.operands_[kFactorCount + operand].data;
      Strip& strip = memory_.strips[operand] = {.has_columns = strides.back() != 0, .is_even = true};
      for (int64_t i = 0; i < tile.rows; ++i) {
        strip.rows[i] = i > 0 && is_one_matrix ? strip.rows[i - 1] + strides[row_axes - 1]
                                               : data + run_.offset(strides, first + i, row_axes);
        strip.is_even &= i < 2 || strip.rows[i] - strip.rows[i - 1] == strip.rows[1] - strip.rows[0];
        if (!strip.has_columns) std::ranges::fill(buffer(1 + operand)[i].values, *strip.rows[i]);
      }
    }
  }

  void view_operand(size_t view, const Strip& strip, const Block& tile) {
    if (!strip.has_columns) return;
    if (strip.is_even && tile.columns % kernels::kColumnUnit == 0) {
      memory_.views[view] = {const_cast<float*>(strip.rows[0] + tile.column),
                             tile.rows > 1 ? strip.rows[1] - strip.rows[0] : 0};
      return;
    }
    use_buffer(view);
    for (int64_t i = 0; i < tile.rows; ++i)
      std::copy_n(strip.rows[i] + tile.column, tile.columns, buffer(view)[i].values);
  }

  const FusedRun& run_;
  const Schedule& schedule_;
  int64_t first_row_;
  std::span<float* const> results_;
  Memory& memory_ = thread_memory();
};

FusedKernel::FusedKernel(Program program, size_t operand_count, std::array<bool, kFactorCount> transposes)
    : schedule_(std::move(program), operand_count - kFactorCount), transposes_(transposes) {}

void FusedKernel::keep_weights(const Array& b) {
  const Factor right(b, transposes_[1]);
  if (count_of(b.extents) == 0) return;
  for (int64_t i = 0; i < count_of(right.batch); ++i)
    packed_.push_back(kernels::pack(right.matrix(i), right.rows, right.columns));
}

FusedRun::FusedRun(const FusedKernel& kernel, std::span<const Array> operands) : kernel_(kernel), operands_(operands) {
  const Factor left(operands[0], kernel.transposes_[0]);
  const Factor right(operands[1], kernel.transposes_[1]);
  if (left.columns != right.rows) fail("the factors have the depths {} and {}", left.columns, right.rows);
  extents_.assign(std::max(left.batch.size(), right.batch.size()), 1);
  for (const Sizes batch : {left.batch, right.batch}) {
    for (int64_t axis = -1; axis >= -std::ssize(batch); --axis) {
      if (batch.end()[axis] != 1) extents_.end()[axis] = batch.end()[axis];
    }
  }
  strides_.reserve(operands.size());
  strides_.push_back(broadcast_strides(left.batch, extents_, 0));
  strides_.push_back(broadcast_strides(right.batch, extents_, 1));
  const int64_t batch = count_of(extents_);
  extents_.insert(extents_.end(), {left.rows, right.columns});
  for (size_t i = kFactorCount; i < operands.size(); ++i)
    strides_.push_back(broadcast_strides(operands[i].extents, extents_, i));
  const bool is_one_product = count_of(right.batch) == 1 && !left.transposed;
  size_ = {is_one_product ? batch * left.rows : left.rows, right.columns, left.columns};
  task_count_ = (is_one_product ? 1 : batch) * kernels::BlockedProduct(size_).block_count();
}

int64_t FusedRun::offset(const std::vector<int64_t>& strides, int64_t index, size_t axes) const {
  int64_t sum = 0;
  for (; index > 0 && axes-- > 0; index /= extents_[axes]) sum += index % extents_[axes] * strides[axes];
  return sum;
}

void FusedRun::compute(int64_t task, std::span<float* const> results) const {
  const kernels::BlockedProduct product(size_);
  const int64_t item = task / product.block_count();
  const int64_t left = offset(strides_[0], item, extents_.size() - 2);
  const int64_t right = offset(strides_[1], item, extents_.size() - 2);
  Epilogue epilogue(*this, item * size_.rows, results);
  product.compute(task % product.block_count(), Factor(operands_[0], kernel_.transposes_[0]).matrix(left),
                  Factor(operands_[1], kernel_.transposes_[1]).matrix(right),
                  kernel_.packed_.empty() ? std::span<const TileRow>() : kernel_.packed_[right], epilogue);
}

}  // namespace regraft::fuse
