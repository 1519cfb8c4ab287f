#include "support/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

#include "support/error.h"
#include "support/function_ref.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr size_t kBufferSize = size_t{256} << 10U;

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

/// A file without a name leaves no trace even if the process is killed. Gives -1 where there are none.
int open_nameless(const std::string& beside, mode_t mode) {
  const int descriptor = ::open((folder_of(beside) + ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
  if (descriptor < 0 || ::access(link_to(descriptor).c_str(), F_OK) == 0) return descriptor;
  ::close(descriptor);
  return -1;
}

/// Tries `create` on hidden names until one is free. Empty, with the cause in `errno`, if it fails otherwise.
std::string claim_name(const std::string& beside, FunctionRef<int(const char*)> create) {
  static std::atomic<unsigned> serial = 0;
  do {
    std::string path = fmt::format("{}.regraft-{}-{}.tmp", folder_of(beside), ::getpid(), serial++);
    if (create(path.c_str()) >= 0) return path;
  } while (errno == EEXIST);
  return {};
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat old {};
  replaces_ = ::stat(path_.c_str(), &old) == 0;
  if (replaces_ && !S_ISREG(old.st_mode))
    refuse(S_ISDIR(old.st_mode) ? "it is a directory" : "it is not a regular file");
  const mode_t mode = replaces_ ? 0600 : 0666;
  descriptor_ = open_nameless(path_, mode);
  if (descriptor_ < 0) {
    temporary_path_ = claim_name(path_, [&](const char* name) {
      return descriptor_ = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    });
  }
  if (descriptor_ < 0) refuse(std::strerror(errno));
  if (replaces_) set_permissions(old.st_mode);
  blocks_.emplace(descriptor_, path_);
}

void OutputFile::set_permissions(uint32_t mode) {
  // A file system without permissions refuses this, and then there are none to keep.
  ::fchmod(descriptor_, mode & 0777U);
}

OutputFile::~OutputFile() {
  blocks_.reset();
  if (descriptor_ >= 0) ::close(descriptor_);
  if (!temporary_path_.empty()) ::unlink(temporary_path_.c_str());
}

void OutputFile::refuse(std::string_view cause) const { fail("{}: cannot write: {}", printable(path_), cause); }

void OutputFile::reserve(uint64_t size) {
  // This saves ext4 a fifth of its work. It would also keep ext4 from storing the data before a rename that replaces a
  // file, and so from leaving one of the two whole after a power cut. Where it fails, writing tells why.
  if (!replaces_)
    ::fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(blocks_->size()), static_cast<off_t>(size));
}

bool OutputFile::has_contents_of(const MappedFile& other) {
  blocks_->flush();
  return same_contents(MappedFile(temporary_path_.empty() ? link_to(descriptor_) : temporary_path_), other);
}

void OutputFile::commit() {
  blocks_->flush();
  if (temporary_path_.empty()) {
    temporary_path_ = claim_name(path_, [this](const char* name) {
      return ::linkat(AT_FDCWD, link_to(descriptor_).c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW);
    });
    if (temporary_path_.empty()) refuse(std::strerror(errno));
  }
  if (::close(std::exchange(descriptor_, -1)) != 0) refuse(std::strerror(errno));
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) refuse(std::strerror(errno));
  temporary_path_.clear();
}

bool same_contents(const MappedFile& a, const MappedFile& b) {
  const uint64_t size = a.contents().size();
  if (size != b.contents().size()) return false;
  std::vector<std::byte> left(kBufferSize);
  std::vector<std::byte> right(kBufferSize);
  for (uint64_t done = 0; done < size; done += kBufferSize) {
    const size_t count = std::min<uint64_t>(size - done, kBufferSize);
    a.read(done, {left.data(), count});
    b.read(done, {right.data(), count});
    if (std::memcmp(left.data(), right.data(), count) != 0) return false;
  }
  return true;
}

}  // namespace regraft
