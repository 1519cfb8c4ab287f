#include "support/zip_archive.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <memory>

#include "support/error.h"
#include "support/mapped_file.h"
#include "support/output_file.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr size_t kChunk = size_t{1} << 20;
constexpr size_t kLongestName = 0xFFFF;
constexpr uint64_t kLargestWithoutZip64 = 0xFFFFFFFE;
constexpr uLong kUtf8Names = 1U << 11U;

/// What minizip writes into: it goes back to fill in headers, which an `OutputFile` cannot.
struct MemoryFile {
  std::string bytes;
  size_t position = 0;

  static MemoryFile& of(voidpf stream) { return *static_cast<MemoryFile*>(stream); }

  zlib_filefunc64_def functions() {
    zlib_filefunc64_def table{};
    table.opaque = this;
    table.zopen64_file = [](voidpf self, const void*, int) { return self; };
    table.zwrite_file = [](voidpf, voidpf stream, const void* data, uLong size) {
      of(stream).bytes.replace(of(stream).position, size, static_cast<const char*>(data), size);
      of(stream).position += size;
      return size;
    };
    table.ztell64_file = [](voidpf, voidpf stream) -> ZPOS64_T { return of(stream).position; };
    table.zseek64_file = [](voidpf, voidpf stream, ZPOS64_T offset, int origin) {
      MemoryFile& file = of(stream);
      if (origin == ZLIB_FILEFUNC_SEEK_SET) file.position = 0;
      if (origin == ZLIB_FILEFUNC_SEEK_END) file.position = file.bytes.size();
      file.position += offset;
      return 0L;
    };
    table.zclose_file = [](voidpf, voidpf) { return 0; };
    table.zerror_file = [](voidpf, voidpf) { return 0; };
    return table;
  }
};

/// Grows with what really arrives, since the stated size may be false.
bool read_contents(unzFile archive, uint64_t stated_size, std::string& contents) {
  if (unzOpenCurrentFile(archive) != UNZ_OK) return false;
  while (contents.size() < stated_size) {
    const size_t size = contents.size();
    const auto wanted = static_cast<unsigned>(std::min<uint64_t>(kChunk, stated_size - size));
    contents.resize(size + wanted);
    const int count = unzReadCurrentFile(archive, contents.data() + size, wanted);
    if (count <= 0) return false;
    contents.resize(size + count);
  }
  return unzCloseCurrentFile(archive) == UNZ_OK;
}

}  // namespace

std::vector<ZipEntry> read_zip(const std::string& path) {
  const MappedFile file(path);
  constexpr std::string_view kEmptyArchive = "PK\5\6";
  if (file.contents().starts_with(kEmptyArchive)) return {};
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  if (!archive) {
    fail("{}: {}", printable(path),
         file.contents().starts_with("PK") ? "the archive is cut short" : "not a zip archive");
  }
  std::vector<ZipEntry> entries;
  std::string name(kLongestName, '\0');
  uint64_t unclaimed = file.contents().size();
  for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    unz_file_info64 info{};
    if (status != UNZ_OK ||
        unzGetCurrentFileInfo64(archive.get(), &info, name.data(), name.size(), nullptr, 0, nullptr, 0) != UNZ_OK ||
        info.compressed_size > unclaimed) {
      fail("{}: the archive is damaged", printable(path));
    }
    unclaimed -= info.compressed_size;
    ZipEntry& entry = entries.emplace_back(ZipEntry{name.substr(0, info.size_filename), {}});
    if (!read_contents(archive.get(), info.uncompressed_size, entry.contents)) {
      fail("{}: '{}' is damaged, or neither stored nor deflated", printable(path), printable(entry.name));
    }
  }
  return entries;
}

void write_zip(const std::string& path, const std::vector<ZipEntry>& entries) {
  MemoryFile memory;
  zlib_filefunc64_def functions = memory.functions();
  zipFile archive = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions);
  zip_fileinfo info{};
  info.tmz_date.tm_mday = 1;
  info.tmz_date.tm_year = 1980;
  bool written = archive != nullptr;
  for (const ZipEntry& entry : entries) {
    const int zip64 = entry.contents.size() > kLargestWithoutZip64 ? 1 : 0;
    written = written && entry.name.size() <= kLongestName && entry.name.find('\0') == std::string::npos &&
              zipOpenNewFileInZip4_64(archive, entry.name.c_str(), &info, nullptr, 0, nullptr, 0, nullptr,
                                      Z_NO_COMPRESSION, 0, 0, 0, 0, 0, nullptr, 0, 0, kUtf8Names, zip64) == ZIP_OK;
    for (size_t done = 0; written && done < entry.contents.size(); done += kChunk) {
      const auto count = static_cast<unsigned>(std::min(kChunk, entry.contents.size() - done));
      written = zipWriteInFileInZip(archive, entry.contents.data() + done, count) == ZIP_OK;
    }
  }
  if (zipClose(archive, nullptr) != ZIP_OK || !written) fail("{}: cannot build the archive", printable(path));
  OutputFile file(path);
  file.write(memory.bytes);
  file.commit();
}

}  // namespace regraft
