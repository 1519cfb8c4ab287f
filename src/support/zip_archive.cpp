// The records are read and written here because Debian 12's minizip misreads zip64 sizes, and its
// libzip comes only as a shared library.

#include "support/zip_archive.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "support/error.h"
#include "support/mapped_file.h"
#include "support/output_file.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kCentralHeader = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kZip64End = "PK\6\6";
constexpr std::string_view kZip64Locator = "PK\6\7";
constexpr size_t kZip64LocatorSize = 20;

/// In a field of 32 bits: the true number is in a zip64 record.
constexpr uint32_t kSeeZip64 = 0xFFFFFFFF;
constexpr uint16_t kZip64Extra = 1;
constexpr uint16_t kZip64Version = 45;
constexpr uint16_t kEncrypted = 1;
constexpr uint16_t kUtf8Name = 1U << 11U;
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;
constexpr uint16_t kFirstDayOf1980 = 0x21;
constexpr size_t kLongestName = 0xFFFF;

/// Reads little-endian fields in turn.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes, uint64_t offset = 0) : rest_(bytes) { take(offset); }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) fail("the archive is damaged");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  uint64_t number(size_t size) {
    uint64_t value = 0;
    std::memcpy(&value, take(size).data(), size);
    return value;
  }

  bool accept(std::string_view signature) { return rest_.starts_with(signature) && !take(signature.size()).empty(); }
  void expect(std::string_view signature) {
    if (!accept(signature)) fail("the archive is damaged");
  }
  bool at_end() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

/// An entry of the central directory.
struct Listing {
  std::string_view name;
  uint64_t flags;
  uint64_t method;
  uint64_t checksum;
  uint64_t packed_size;
  uint64_t size;
  uint64_t offset;
};

uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string_view central_directory(std::string_view file) {
  constexpr size_t kLongestEnd = 22 + 0xFFFF;
  const size_t tail = file.size() - std::min(file.size(), kLongestEnd);
  const size_t found = file.substr(tail).rfind(kEnd);
  if (found == std::string_view::npos)
    fail("{}", file.starts_with("PK") ? "the archive is cut short" : "not a zip archive");
  const size_t end = tail + found;
  Cursor sizes(file, end + 12);
  size_t width = 4;
  if (Cursor locator(file, end - std::min(end, kZip64LocatorSize)); locator.accept(kZip64Locator)) {
    locator.take(4);
    sizes = Cursor(file, locator.number(8));
    sizes.expect(kZip64End);
    sizes.take(36);
    width = 8;
  }
  const uint64_t size = sizes.number(width);
  return Cursor(file, sizes.number(width)).take(size);
}

Listing read_listing(Cursor& directory) {
  Listing listing{};
  directory.expect(kCentralHeader);
  directory.take(4);  // Versions.
  listing.flags = directory.number(2);
  listing.method = directory.number(2);
  directory.take(4);  // Time and date.
  for (uint64_t* field : {&listing.checksum, &listing.packed_size, &listing.size}) *field = directory.number(4);
  const uint64_t name_size = directory.number(2);
  const uint64_t extras_size = directory.number(2);
  const uint64_t comment_size = directory.number(2);
  directory.take(8);  // Disk and attributes.
  listing.offset = directory.number(4);
  listing.name = directory.take(name_size);
  for (Cursor extras(directory.take(extras_size)); !extras.at_end();) {
    const uint64_t kind = extras.number(2);
    Cursor extra(extras.take(extras.number(2)));
    for (uint64_t* field : {&listing.size, &listing.packed_size, &listing.offset}) {
      if (kind == kZip64Extra && *field == kSeeZip64) *field = extra.number(8);
    }
  }
  directory.take(comment_size);
  return listing;
}

/// Grows with what really arrives, since the stated size may be false.
std::string inflated(std::string_view packed, uint64_t stated_size) {
  constexpr size_t kChunk = size_t{1} << 20;
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_streamp)> guard(&stream, inflateEnd);
  std::string contents;
  for (int status = Z_OK; status == Z_OK && stream.total_out < stated_size;) {
    stream.next_in = reinterpret_cast<const Bytef*>(packed.data()) + stream.total_in;
    stream.avail_in = std::min(kChunk, packed.size() - stream.total_in);
    stream.avail_out = std::min(kChunk, stated_size - stream.total_out);
    contents.resize(stream.total_out + stream.avail_out);
    stream.next_out = reinterpret_cast<Bytef*>(contents.data()) + stream.total_out;
    status = inflate(&stream, Z_NO_FLUSH);
  }
  contents.resize(stream.total_out);
  return contents;
}

std::string contents_of(std::string_view file, const Listing& listing) {
  if ((listing.flags & kEncrypted) != 0 || (listing.method != kStored && listing.method != kDeflated)) {
    fail("'{}' is neither stored nor deflated", printable(listing.name));
  }
  Cursor local(file, listing.offset);
  local.expect(kLocalHeader);
  local.take(22);
  const uint64_t name_size = local.number(2);
  local.take(name_size + local.number(2));
  const std::string_view packed = local.take(listing.packed_size);
  std::string contents = listing.method == kStored ? std::string(packed) : inflated(packed, listing.size);
  if (contents.size() != listing.size || checksum_of(contents) != listing.checksum) {
    fail("'{}' is damaged", printable(listing.name));
  }
  return contents;
}

/// The numbers in little-endian order, each as wide as its type.
template <typename... Numbers>
std::string fields(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

}  // namespace

std::vector<ZipEntry> read_zip(const std::string& path) {
  const MappedFile file(path);
  std::vector<ZipEntry> entries;
  try {
    // Entries that overlap could make a small file unpack to any size.
    Cursor unclaimed(file.contents());
    for (Cursor directory(central_directory(file.contents())); !directory.at_end();) {
      const Listing listing = read_listing(directory);
      unclaimed.take(listing.packed_size);
      entries.push_back({std::string(listing.name), contents_of(file.contents(), listing)});
    }
  } catch (const Error& error) {
    fail("{}: {}", printable(path), error.what());
  }
  return entries;
}

void write_zip(const std::string& path, const std::vector<ZipEntry>& entries) {
  constexpr uint16_t kNone = 0;
  OutputFile file(path);
  std::string directory;
  for (const auto& [name, contents] : entries) {
    if (name.size() > kLongestName) fail("{}: a name may have {} bytes at most", printable(path), kLongestName);
    const uint64_t size = contents.size();
    const bool is_utf8 = printable(name) == name;
    const std::string common = fields(kZip64Version, is_utf8 ? kUtf8Name : kNone, kStored, kNone, kFirstDayOf1980,
                                      checksum_of(contents), kSeeZip64, kSeeZip64, static_cast<uint16_t>(name.size()));
    directory.append(kCentralHeader).append(fields(kZip64Version)).append(common);
    directory.append(fields(uint16_t{28}, kNone, kNone, kNone, uint32_t{0}, kSeeZip64)).append(name);
    directory.append(fields(kZip64Extra, uint16_t{24}, size, size, file.size()));
    file.write(fmt::format("{}{}{}{}{}", kLocalHeader, common, fields(uint16_t{20}), name,
                           fields(kZip64Extra, uint16_t{16}, size, size)));
    file.write(contents);
  }
  const uint64_t count = entries.size();
  const uint64_t start = file.size();
  const uint64_t size = directory.size();
  file.write(directory);
  // NumPy knows an empty archive by its first bytes, which must be those of the plain end record.
  if (!entries.empty()) {
    file.write(kZip64End);
    file.write(fields(uint64_t{44}, kZip64Version, kZip64Version, uint64_t{0}, count, count, size, start));
    file.write(kZip64Locator);
    file.write(fields(uint32_t{0}, start + size, uint32_t{1}));
  }
  const uint32_t see_zip64 = entries.empty() ? 0 : kSeeZip64;
  file.write(kEnd);
  file.write(fields(uint32_t{0}, see_zip64, see_zip64, see_zip64, kNone));
  file.commit();
}

}  // namespace regraft
