#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace regraft {

/// An array of NumPy's, in row-major order and little-endian.
struct NumpyArray {
  std::string name;
  char kind = 'f';       ///< NumPy's: 'b', 'i', 'u', 'f', 'c', 'S' for bytes or 'U' for UTF-32.
  size_t item_size = 4;  ///< In bytes.
  std::vector<int64_t> shape;
  std::string data;
};

/// Reads what `numpy.savez` and `numpy.savez_compressed` write, in either element and byte order.
/// Throws an `Error` that names the file, the array and the cause.
std::vector<NumpyArray> read_npz(const std::string& path);

/// The same for what `numpy.save` writes. The array has no name.
NumpyArray read_npy(const std::string& path);

/// The same arrays give the same bytes. A failure leaves what was at `path` whole.
void write_npz(const std::string& path, std::vector<NumpyArray> arrays);

}  // namespace regraft
