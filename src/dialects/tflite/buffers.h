#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "dialects/tflite/table_writer.h"
#include "ir/tensor.h"
#include "support/output_file.h"

namespace regraft::tfl {

/// The buffers of a file in the making. Their bytes follow all of its tables, and are read or computed
/// only as they are written, one at a time.
class Buffers {
 public:
  /// These give the buffer's index; 0 is the empty one.
  int64_t add_metadata(std::variant<FileRange, std::string> bytes);
  int64_t add(const FileRange& range);
  int64_t add(const Tensor& tensor);

  /// An upper bound on what they add to a file.
  uint64_t size() const { return size_; }

  /// With `outside`, weights are not part of the FlatBuffer, but known by their place in the file.
  std::vector<TableOffset> write_tables(FlatWriter& out, bool outside) const;

  /// Points the tables of the finished `flat_buffer` at their bytes, and writes both.
  void write(std::string flat_buffer, OutputFile& file) const;

 private:
  struct Payload {
    std::variant<FileRange, std::string, Tensor> bytes;
    uint64_t size;
    bool is_metadata = false;
  };

  int64_t add(Payload payload);

  /// Metadata comes first in the file, where the FlatBuffer reaches it.
  std::vector<size_t> order_in_file() const;

  std::vector<Payload> payloads_;
  std::map<std::tuple<const MappedFile*, uint64_t, uint64_t>, int64_t> by_range_;
  uint64_t size_ = 0;
};

}  // namespace regraft::tfl
