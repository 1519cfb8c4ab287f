#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "dialects/common/protobuf.h"
#include "ir/tensor.h"
#include "support/function_ref.h"
#include "support/output_file.h"

namespace regraft {

/// Where these bytes lie in `file`, if there is one and they do.
std::optional<FileRange> range_in(const std::shared_ptr<const MappedFile>& file, std::string_view bytes);

/// A message in the making. Weights count toward their size at once, but are read or computed only
/// when the whole is written, and then one block at a time.
class Encoder {
 public:
  /// Bytes that lie in `source`, which may be null, are copied from file to file.
  explicit Encoder(std::shared_ptr<const MappedFile> source) : source_(std::move(source)) {}

  /// Room that is never used costs nothing, while each growth copies and touches new pages.
  void reserve(size_t bytes) { buffer_.reserve(bytes); }

  uint64_t size() const { return buffer_.size() + referenced_; }

  void append(std::string_view bytes);
  void append(FileRange range);
  void append(const Tensor& tensor);

  void add_integer(Key key, int64_t number);
  void add_float(Key key, double number);
  void add_bytes(Key key, std::string_view bytes);

  /// A field whose contents `fill` adds.
  void add_nested(Key key, FunctionRef<void()> fill);

  void write_to(OutputFile& file) const;
  std::string to_string() const;

 private:
  /// Bytes that belong before `buffer_[position]`.
  struct Reference {
    size_t position;
    std::variant<FileRange, Tensor> bytes;
  };

  void append_varint(uint64_t number);
  void visit(FunctionRef<void(std::string_view)> take_bytes, FunctionRef<void(const FileRange&)> take_range) const;

  std::shared_ptr<const MappedFile> source_;
  std::string buffer_;
  std::vector<Reference> references_;
  uint64_t referenced_ = 0;
};

}  // namespace regraft
