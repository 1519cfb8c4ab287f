#include "support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/error.h"
#include "support/text.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace regraft {
namespace {

/// What follows a file on its last page. AddressSanitizer would not notice a read there by itself.
[[maybe_unused]] size_t slack_after(size_t size) { return -size % static_cast<size_t>(::getpagesize()); }

}  // namespace

MappedFile::MappedFile(std::string path) : path_(std::move(path)) {
  const auto refuse = [this](std::string_view cause) {
    if (descriptor_ >= 0) ::close(descriptor_);
    fail("{}: cannot read: {}", printable(path_), cause);
  };
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  descriptor_ = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status {};
  if (descriptor_ < 0 || ::fstat(descriptor_, &status) != 0) refuse(std::strerror(errno));
  if (S_ISDIR(status.st_mode)) refuse("it is a directory");
  if (!S_ISREG(status.st_mode)) refuse("it is not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (address == MAP_FAILED) refuse(std::strerror(errno));
  contents_ = {static_cast<const char*>(address), size};
  ASAN_POISON_MEMORY_REGION(contents_.data() + size, slack_after(size));
}

MappedFile::~MappedFile() {
  ASAN_UNPOISON_MEMORY_REGION(contents_.data() + contents_.size(), slack_after(contents_.size()));
  if (!contents_.empty()) ::munmap(const_cast<char*>(contents_.data()), contents_.size());
  ::close(descriptor_);
}

void MappedFile::read(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = ::pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      fail("{}: cannot read: {}", printable(path_), count == 0 ? "the file shrank while in use" : std::strerror(errno));
    }
    offset += static_cast<uint64_t>(count);
    into = into.subspan(static_cast<size_t>(count));
  }
}

}  // namespace regraft
