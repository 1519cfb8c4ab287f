#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace regraft {

/// A read-only regular file, open and mapped for as long as anyone holds it.
class MappedFile {
 public:
  /// Throws an `Error` that names the path and the cause.
  explicit MappedFile(std::string path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  std::string_view contents() const { return contents_; }

  /// Copies a range without touching the mapping, whose pages would count as our memory.
  void read(uint64_t offset, std::span<std::byte> into) const;

 private:
  std::string path_;
  int descriptor_ = -1;
  std::string_view contents_;
};

struct FileRange {
  std::shared_ptr<const MappedFile> file;
  uint64_t offset = 0;
  uint64_t size = 0;
};

/// The folder of `path` with its final slash, or nothing for the current one.
inline std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace regraft
