// Reading a tensor in parts, so that memory does not follow the size of a weight.

#include <algorithm>
#include <numeric>

#include "ir/tensor.h"
#include "ir/tensor_storage.h"

namespace regraft {
namespace {

/// With its operands, it stays in a core's cache.
constexpr uint64_t kBlockSize = uint64_t{128} << 10U;

/// Each block of a transposed weight reads from all of its rows, so many blocks would take quadratic time.
constexpr uint64_t kSmallestGatheredBlock = uint64_t{16} << 20U;
constexpr uint64_t kMostGatheredBlocks = 32;

/// Reading across a gap of this size costs as much as a system call.
constexpr uint64_t kLargestGap = 4096;
constexpr uint64_t kBufferSize = uint64_t{256} << 10U;

/// Fills `into` with runs of `run` bytes that start `stride` apart.
void read_runs(const MappedFile& file, uint64_t offset, uint64_t run, uint64_t stride, std::span<std::byte> into) {
  const uint64_t runs_per_read = stride - run <= kLargestGap ? kBufferSize / stride : 0;
  if (runs_per_read < 2) {
    for (; !into.empty(); offset += stride, into = into.subspan(run)) file.read(offset, into.first(run));
    return;
  }
  std::vector<std::byte> buffer(kBufferSize);
  while (!into.empty()) {
    const uint64_t count = std::min(runs_per_read, into.size() / run);
    file.read(offset, std::span(buffer).first((count - 1) * stride + run));
    for (uint64_t i = 0; i < count; ++i) std::memcpy(&into[i * run], &buffer[i * stride], run);
    offset += count * stride;
    into = into.subspan(count * run);
  }
}

}  // namespace

bool Tensor::can_slice() const {
  if (bit_width(dtype_) < 8) return false;
  return !storage_->compute || (storage_->slicer.compute && storage_->computed_extents == extents_);
}

bool Tensor::slices_thinly() const { return can_slice() && !storage_->slicer.gathers; }

Tensor Tensor::slice(const Slab& slab) const {
  if (storage_->compute) return storage_->slicer.compute(slab);
  Extents extents = extents_;
  extents[slab.axis] = slab.count;
  if (is_splat()) return splat(storage_->repeated, std::move(extents)).loaded();
  Tensor part = allocate(dtype_, std::move(extents));
  const std::span<std::byte> into = part.mutable_bytes();
  const auto after = extents_.begin() + static_cast<ptrdiff_t>(slab.axis) + 1;
  const uint64_t step = std::accumulate(after, extents_.end(), uint64_t{1}, std::multiplies()) * bit_width(dtype_) / 8;
  const uint64_t start = step * slab.first;
  const uint64_t run = step * slab.count;
  const uint64_t stride = step * extents_[slab.axis];
  if (storage_->in_memory) {
    for (uint64_t i = 0; i * run < into.size(); ++i) std::memcpy(&into[i * run], &bytes()[start + i * stride], run);
  } else if (!into.empty()) {
    read_runs(*storage_->range.file, storage_->range.offset + start, run, stride, into);
  }
  return part;
}

bool Tensor::for_each_block(FunctionRef<bool(const Tensor&)> visit) const {
  if (storage_->in_memory || dtype_ == DType::kString || byte_size() <= kBlockSize) return visit(loaded());
  const Tensor whole = reshaped(storage_->compute ? storage_->computed_extents : Extents{size_});
  const uint64_t block_size =
      whole.slices_thinly() ? kBlockSize : std::max(byte_size() / kMostGatheredBlocks, kSmallestGatheredBlock);
  if (!whole.can_slice() || byte_size() <= block_size) return visit(loaded());
  const auto outermost = std::ranges::find_if(whole.extents_, [](int64_t extent) { return extent > 1; });
  const auto rows = std::max<int64_t>(1, block_size / (byte_size() / *outermost));
  for (Slab slab{static_cast<size_t>(outermost - whole.extents_.begin())}; slab.first < *outermost;
       slab.first += rows) {
    slab.count = std::min(rows, *outermost - slab.first);
    if (!visit(whole.slice(slab))) return false;
  }
  return true;
}

bool identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.extents() != b.extents()) return false;
  if (a.shares_storage_with(b) || a.size() == 0) return true;
  if (a.dtype() == DType::kString) {
    const Tensor left = a.loaded();
    const Tensor right = b.loaded();
    return std::ranges::equal(left.strings(), right.strings());
  }
  const bool slices = a.byte_size() > kBlockSize && b.can_slice() && b.deferred_depth() == 0;
  const Tensor other = slices ? b : b.loaded();
  int64_t done = 0;
  return a.for_each_block([&](const Tensor& block) {
    const Tensor twin =
        block.size() == b.size() ? other.loaded() : other.reshaped({b.size()}).slice({0, done, block.size()});
    done += block.size();
    return std::memcmp(block.bytes().data(), twin.bytes().data(), block.bytes().size()) == 0;
  });
}

}  // namespace regraft
