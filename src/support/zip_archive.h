#pragma once

#include <string>
#include <vector>

namespace regraft {

struct ZipEntry {
  std::string name;
  std::string contents;
};

/// Reads stored and deflated entries, in zip64 too. Throws an `Error` that names the file and the cause.
std::vector<ZipEntry> read_zip(const std::string& path);

/// Stores the entries uncompressed, in zip64 and under a fixed date. A failure leaves what was at `path` whole.
void write_zip(const std::string& path, const std::vector<ZipEntry>& entries);

}  // namespace regraft
