#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "support/mapped_file.h"

namespace regraft {

/// Fills a file from front to back in a bounded amount of memory. A second thread takes a share of the blocks of a
/// large file; it touches only bytes and files, so callers need no locks.
///
/// A failure is thrown as an `Error` that names the file, by the same call or a later one.
class BlockWriter {
 public:
  /// The descriptor must stay open for as long as the writer lives.
  BlockWriter(int descriptor, std::string path);
  ~BlockWriter();

  void write(std::span<const std::byte> bytes);
  void write(const FileRange& range);

  /// Returns when all is in the file.
  void flush();

  uint64_t size() const { return block_.offset + block_.size; }

 private:
  /// A place in a block that is filled from a file when the block is stored.
  struct Gap {
    size_t position;
    FileRange source;
  };

  struct Block {
    std::unique_ptr<std::byte[]> bytes;
    std::vector<Gap> gaps;
    uint64_t offset = 0;
    size_t size = 0;
  };

  class Queue;

  /// The room left in `block_`, which is never 0.
  size_t make_room();
  void submit();

  Block block_;
  std::unique_ptr<Queue> queue_;
};

}  // namespace regraft
