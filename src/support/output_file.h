#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "support/block_writer.h"
#include "support/mapped_file.h"

namespace regraft {

/// A file that is written beside its destination and takes its place on `commit`, with the
/// permissions of the file that it replaces. Without a commit it leaves no trace.
/// Everything throws an `Error` that names the destination and the cause.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Says how many more bytes will come, which makes writing them faster.
  void reserve(uint64_t size);

  void write(std::span<const std::byte> bytes) { blocks_->write(bytes); }
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }

  /// Takes a bounded amount of memory, however large the range.
  void write(const FileRange& range) { blocks_->write(range); }

  /// The bytes written so far.
  uint64_t size() const { return blocks_->size(); }

  /// Whether the bytes written so far are those of `other`.
  bool has_contents_of(const MappedFile& other);

  /// Takes the permission bits of a file mode.
  void set_permissions(uint32_t mode);

  void commit();

 private:
  [[noreturn]] void refuse(std::string_view cause) const;

  std::string path_;
  std::string temporary_path_;
  int descriptor_ = -1;
  bool replaces_ = false;
  std::optional<BlockWriter> blocks_;
};

/// Compares two files in a bounded amount of memory.
bool same_contents(const MappedFile& a, const MappedFile& b);

}  // namespace regraft
