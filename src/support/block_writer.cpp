#include "support/block_writer.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

/// It stays in a core's cache between reading and writing. At aligned offsets, the kernel stores it in few large pages.
constexpr size_t kBlockSize = size_t{256} << 10U;

/// Enough to keep the helper busy while the caller stores a block itself.
constexpr size_t kMostWaiting = 3;

/// So small a file is done before a thread could start.
constexpr uint64_t kBlocksWithoutHelper = 2;

}  // namespace

/// Full blocks on their way to the file. Linux lets one thread at a time write to a file, but the other reads
/// meanwhile.
class BlockWriter::Queue {
 public:
  Queue(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  ~Queue() { dismiss_helper(); }

  /// Takes a block and gives one to reuse, or an empty one.
  Block exchange(Block block) {
    std::unique_lock lock(mutex_);
    if (blocks_taken_++ == kBlocksWithoutHelper) start_helper();
    waiting_.push_back(std::move(block));
    has_work_.notify_one();
    if (waiting_.size() > (helper_.joinable() ? kMostWaiting : 0)) store_next(lock);
    if (failure_) std::rethrow_exception(failure_);
    if (spare_.empty()) return {};
    Block reused = std::move(spare_.back());
    spare_.pop_back();
    return reused;
  }

  void drain() {
    for (std::unique_lock lock(mutex_); !waiting_.empty();) store_next(lock);
    dismiss_helper();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void start_helper() {
    if (std::thread::hardware_concurrency() == 1) return;
    spare_.reserve(kMostWaiting + 3);
    try {
      helper_ = std::thread([this] { help(); });
    } catch (const std::system_error&) {
      // Under a limit on threads or memory, the caller does it all.
    }
  }

  void help() {
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [this] { return is_dismissed_ || !waiting_.empty(); });
      if (is_dismissed_) return;
      store_next(lock);
    }
  }

  void dismiss_helper() {
    if (!helper_.joinable()) return;
    {
      const std::lock_guard lock(mutex_);
      is_dismissed_ = true;
    }
    has_work_.notify_one();
    helper_.join();
    blocks_taken_ = 0;
    is_dismissed_ = false;
  }

  void store_next(std::unique_lock<std::mutex>& lock) {
    Block block = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    std::exception_ptr failure;
    try {
      store(block);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (!failure_) failure_ = failure;
    spare_.push_back(std::move(block));
  }

  void store(const Block& block) const {
    for (const auto& [position, source] : block.gaps)
      source.file->read(source.offset, {&block.bytes[position], source.size});
    for (size_t done = 0; done < block.size;) {
      const ssize_t count =
          ::pwrite(descriptor_, &block.bytes[done], block.size - done, static_cast<off_t>(block.offset + done));
      if (count < 0 && errno != EINTR) fail("{}: cannot write: {}", printable(path_), std::strerror(errno));
      done += static_cast<size_t>(std::max<ssize_t>(count, 0));
    }
  }

  int descriptor_;
  std::string path_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<Block> waiting_;

  /// It has room for all blocks, so that the helper never allocates.
  std::vector<Block> spare_;
  std::exception_ptr failure_;
  uint64_t blocks_taken_ = 0;
  bool is_dismissed_ = false;
  std::thread helper_;
};

BlockWriter::BlockWriter(int descriptor, std::string path)
    : queue_(std::make_unique<Queue>(descriptor, std::move(path))) {}
BlockWriter::~BlockWriter() = default;

void BlockWriter::submit() {
  const uint64_t offset = size();
  block_ = queue_->exchange(std::exchange(block_, {}));
  block_.gaps.clear();
  block_.offset = offset;
  block_.size = 0;
}

size_t BlockWriter::make_room() {
  if (block_.size == kBlockSize) submit();
  if (!block_.bytes) block_.bytes = std::make_unique_for_overwrite<std::byte[]>(kBlockSize);
  return kBlockSize - block_.size;
}

void BlockWriter::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const size_t count = std::min(bytes.size(), make_room());
    // GCC 12's std::ranges::copy takes constant bytes one at a time.
    std::memcpy(&block_.bytes[block_.size], bytes.data(), count);
    block_.size += count;
    bytes = bytes.subspan(count);
  }
}

void BlockWriter::write(const FileRange& range) {
  for (uint64_t done = 0; done < range.size;) {
    const size_t count = std::min<uint64_t>(range.size - done, make_room());
    block_.gaps.push_back({block_.size, {range.file, range.offset + done, count}});
    block_.size += count;
    done += count;
  }
}

void BlockWriter::flush() {
  if (block_.size > 0) submit();
  queue_->drain();
}

}  // namespace regraft
