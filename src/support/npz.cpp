#include "support/npz.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "support/error.h"
#include "support/mapped_file.h"
#include "support/text.h"
#include "support/zip_archive.h"

namespace regraft {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kSuffix = ".npy";
constexpr size_t kAlignment = 64;
constexpr size_t kHighestRank = 64;
constexpr size_t kCodePointSize = 4;

/// What follows `'key':` in the header, which is a Python dictionary.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t at = header.find(fmt::format("'{}'", key));
  const size_t start = at == std::string_view::npos ? at : header.find_first_not_of(": ", at + key.size() + 2);
  if (start == std::string_view::npos) fail("its header has no '{}'", key);
  return header.substr(start);
}

/// Gives whether it is big-endian.
bool read_element_type(std::string_view text, NumpyArray& array) {
  if (text.starts_with("'|O")) fail("it holds Python objects; save strings with dtype=str");
  uint32_t size = 0;
  if (text.size() < 4 || text[0] != '\'' || std::string_view("biufcSU").find(text[2]) == std::string_view::npos ||
      std::from_chars(text.data() + 3, text.data() + text.size(), size).ec != std::errc() || size == 0) {
    fail("its dtype {} is not supported", printable(text.substr(0, std::min<size_t>(text.find(", '"), 40))));
  }
  array.kind = text[2];
  array.item_size = array.kind == 'U' ? size * kCodePointSize : size;
  return text[1] == '>';
}

std::vector<int64_t> read_shape(std::string_view text) {
  std::vector<int64_t> shape;
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == std::string_view::npos) fail("its shape is damaged");
  for (size_t at = 1; (at = text.find_first_not_of(", ", at)) < end;) {
    const auto [next, error] = std::from_chars(text.data() + at, text.data() + end, shape.emplace_back());
    if (error != std::errc() || shape.back() < 0 || shape.size() > kHighestRank) fail("its shape is damaged");
    at = next - text.data();
  }
  return shape;
}

void swap_bytes(NumpyArray& array) {
  size_t unit = array.kind == 'c' ? array.item_size / 2 : array.item_size;
  if (array.kind == 'U' || array.kind == 'S') unit = array.kind == 'U' ? kCodePointSize : 1;
  for (size_t at = 0; unit > 1 && at + unit <= array.data.size(); at += unit) {
    std::reverse(array.data.data() + at, array.data.data() + at + unit);
  }
}

void make_row_major(NumpyArray& array) {
  std::string data(array.data.size(), '\0');
  for (size_t index = 0; index < data.size() / array.item_size; ++index) {
    size_t rest = index;
    size_t place = 0;
    for (const int64_t extent : array.shape) {
      place = place * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&data[place * array.item_size], &array.data[index * array.item_size], array.item_size);
  }
  array.data = std::move(data);
}

void decode(std::string bytes, NumpyArray& array) {
  constexpr size_t kLengthAt = kMagic.size() + 2;
  if (bytes.size() < kLengthAt + 4 || !bytes.starts_with(kMagic)) fail("it is not in NumPy's format");
  const size_t length_size = bytes[kMagic.size()] == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, &bytes[kLengthAt], length_size);
  const std::string header = bytes.substr(kLengthAt + length_size, length);
  const bool big_endian = read_element_type(field(header, "descr"), array);
  array.shape = read_shape(field(header, "shape"));
  array.data = std::move(bytes.erase(0, kLengthAt + length_size + length));
  size_t size = array.item_size;
  bool overflows = false;
  for (const int64_t extent : array.shape) overflows |= __builtin_mul_overflow(size, extent, &size);
  if (overflows || size != array.data.size()) fail("its shape does not fit its {} bytes", array.data.size());
  if (big_endian) swap_bytes(array);
  if (field(header, "fortran_order").starts_with("True")) make_row_major(array);
}

std::string header_of(const NumpyArray& array) {
  if (array.shape.size() > kHighestRank) fail("'{}' has more axes than NumPy allows", printable(array.name));
  std::string shape;
  for (const int64_t extent : array.shape) shape += fmt::format("{},", extent);
  std::string text = fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({})}}", array.kind,
                                 array.item_size / (array.kind == 'U' ? kCodePointSize : 1), shape);
  text.append(kAlignment - 1 - (kMagic.size() + 4 + text.size()) % kAlignment, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() % 256),
                                       static_cast<char>(text.size() / 256)};
  return std::string(kMagic) + version_and_length + text;
}

}  // namespace

std::vector<NumpyArray> read_npz(const std::string& path) {
  if (MappedFile(path).contents().starts_with(kMagic)) {
    fail("{}: this is one unnamed array; save it with numpy.savez(file, NAME=array)", printable(path));
  }
  std::vector<NumpyArray> arrays;
  for (ZipEntry& entry : read_zip(path)) {
    NumpyArray& array = arrays.emplace_back();
    array.name = entry.name.substr(0, entry.name.size() - (entry.name.ends_with(kSuffix) ? kSuffix.size() : 0));
    try {
      decode(std::move(entry.contents), array);
    } catch (const Error& error) {
      fail("{}: cannot read the array '{}': {}", printable(path), printable(array.name), error.what());
    }
  }
  return arrays;
}

NumpyArray read_npy(const std::string& path) {
  const MappedFile file(path);
  NumpyArray array;
  try {
    decode(std::string(file.contents()), array);
  } catch (const Error& error) {
    fail("{}: cannot read the array: {}", printable(path), error.what());
  }
  return array;
}

void write_npz(const std::string& path, std::vector<NumpyArray> arrays) {
  std::vector<ZipEntry> entries;
  entries.reserve(arrays.size());
  for (NumpyArray& array : arrays) {
    entries.push_back({array.name + std::string(kSuffix), std::move(array.data.insert(0, header_of(array)))});
  }
  write_zip(path, entries);
}

}  // namespace regraft
