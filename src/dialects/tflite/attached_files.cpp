#include "dialects/tflite/attached_files.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "support/error.h"

namespace regraft::tfl {
namespace {

// The end of the archive's directory, and an entry in it: their marks, sizes, and the places of their fields.
constexpr std::string_view kEndMark = "PK\5\6";
constexpr size_t kEndSize = 22;
constexpr size_t kDirectorySize = 12;
constexpr size_t kDirectoryOffset = 16;
constexpr size_t kCommentSize = 20;
constexpr std::string_view kEntryMark = "PK\1\2";
constexpr size_t kEntrySize = 46;
constexpr size_t kSizesOfEntryTails[] = {28, 30, 32};
constexpr size_t kMemberOffset = 42;

template <typename T>
uint64_t load(std::string_view bytes, size_t position) {
  T value = 0;
  std::memcpy(&value, bytes.data() + position, sizeof(T));
  return value;
}

[[noreturn]] void refuse() { fail("a change would lose the attached files, whose archive is damaged or past 4 GB"); }

}  // namespace

void copy_attached_files(const std::shared_ptr<const MappedFile>& model, OutputFile& file) {
  const std::string_view contents = model->contents();
  const std::string_view tail = contents.substr(contents.size() - std::min(contents.size(), kEndSize + UINT16_MAX));
  const size_t found = tail.size() < kEndSize ? std::string_view::npos : tail.rfind(kEndMark, tail.size() - kEndSize);
  if (found == std::string_view::npos || found + kEndSize + load<uint16_t>(tail, found + kCommentSize) != tail.size()) {
    return;
  }
  const uint64_t end = contents.size() - tail.size() + found;
  const uint64_t directory_size = load<uint32_t>(contents, end + kDirectorySize);
  const uint64_t directory_offset = load<uint32_t>(contents, end + kDirectoryOffset);
  if (directory_size + directory_offset > end) refuse();

  // The offsets count from the start of the file, or from that of the archive.
  std::string directory(contents.substr(end - directory_size));
  std::vector<size_t> offsets{directory_size + kDirectoryOffset};
  uint64_t first = directory_offset;
  for (size_t entry = 0; entry < directory_size;) {
    if (entry + kEntrySize > directory_size || directory.compare(entry, kEntryMark.size(), kEntryMark) != 0) refuse();
    first = std::min(first, load<uint32_t>(directory, offsets.emplace_back(entry + kMemberOffset)));
    size_t size = kEntrySize;
    for (const size_t field : kSizesOfEntryTails) size += load<uint16_t>(directory, entry + field);
    entry += size;
  }
  for (const size_t field : offsets) {
    const uint64_t moved = load<uint32_t>(directory, field) - first + file.size();
    if (moved >= UINT32_MAX) refuse();
    std::memcpy(directory.data() + field, &moved, sizeof(uint32_t));
  }
  const uint64_t members_size = directory_offset - first;
  file.write(FileRange{model, end - directory_size - members_size, members_size});
  file.write(directory);
}

}  // namespace regraft::tfl
