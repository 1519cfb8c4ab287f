#include "dialects/tflite/sparsity.h"

#include <algorithm>

#include "support/error.h"

namespace regraft::tfl {
namespace {

void require(bool holds) {
  if (!holds) fail("its sparsity parameters do not fit its shape or its data");
}

/// The stored elements form a tree with a level for each axis, and then for each axis of a block.
struct Level {
  int64_t size;
  int64_t stride;
  bool is_dense;

  /// Otherwise: for each node of the level above, where its children start; and the index of each child.
  std::vector<int64_t> segments;
  std::vector<int64_t> indices;
};

std::vector<int64_t> index_vector(const Table& metadata, std::string_view field) {
  const Table vector = metadata.table(field);
  return vector ? vector.integers("values") : std::vector<int64_t>();
}

std::vector<Level> levels_of(const Table& sparsity, Extents sizes) {
  const std::vector<int64_t> order = sparsity.integers("traversal_order");
  const std::vector<int64_t> blocked = sparsity.integers("block_map");
  const std::vector<Table> metadata = sparsity.tables("dim_metadata");
  const int64_t rank = std::ssize(sizes);
  require(blocked.size() <= sizes.size() && order.size() == sizes.size() + blocked.size());
  require(metadata.size() == order.size());
  Extents strides(rank, 1);
  for (int64_t axis = rank - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * sizes[axis];
  for (const int64_t axis : blocked) {
    const auto place = std::ranges::find(order, std::ssize(sizes));
    require(axis >= 0 && axis < rank && place != order.end());
    const int64_t block = metadata[place - order.begin()].integer("dense_size");
    require(block > 0 && sizes[axis] % block == 0);
    sizes.push_back(block);
    strides.push_back(int64_t{strides[axis]});
    sizes[axis] /= block;
    strides[axis] *= block;
  }
  std::vector<Level> levels;
  for (size_t i = 0; i < order.size(); ++i) {
    require(order[i] >= 0 && order[i] < std::ssize(sizes) && std::ranges::count(order, order[i]) == 1);
    levels.push_back({sizes[order[i]], strides[order[i]], metadata[i].integer("format") == 0,
                      index_vector(metadata[i], "array_segments"), index_vector(metadata[i], "array_indices")});
  }
  return levels;
}

/// From the places of the nodes above `level` to those of its own.
std::vector<int64_t> descend(const std::vector<int64_t>& places, const Level& level) {
  std::vector<int64_t> below;
  require(level.is_dense || (level.segments.size() > places.size() && std::ranges::is_sorted(level.segments) &&
                             level.segments[0] == 0 && level.segments.back() <= std::ssize(level.indices)));
  for (size_t node = 0; node < places.size(); ++node) {
    const int64_t first = level.is_dense ? 0 : level.segments[node];
    const int64_t end = level.is_dense ? level.size : level.segments[node + 1];
    require(end - first <= level.size);
    for (int64_t child = first; child < end; ++child) {
      const int64_t index = level.is_dense ? child : level.indices[child];
      require(index >= 0 && index < level.size);
      below.push_back(places[node] + index * level.stride);
    }
  }
  return below;
}

}  // namespace

Tensor densify(const FileState& state, const Table& record, DType dtype) {
  const Tensor zeros = Tensor::splat(Tensor::scalar(dtype, 0), record.integers("shape"));
  if (zeros.byte_size() > kLargestFlatBuffer) fail("it would take more than 2 GB");
  std::vector<int64_t> places{0};
  for (const Level& level : levels_of(record.table("sparsity"), zeros.extents())) places = descend(places, level);
  const Tensor stored = Tensor::in_file(dtype, {std::ssize(places)}, state.buffer(record.integer("buffer")));
  Tensor dense = zeros.loaded();
  for (int64_t i = 0; i < stored.size(); ++i) dense.set_code(places[i], stored.code(i));
  return dense;
}

}  // namespace regraft::tfl
