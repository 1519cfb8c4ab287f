#include "dialects/common/encoder.h"

#include <bit>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

namespace regraft {
namespace {

/// Less than this is cheaper to copy than to fetch with a system call.
constexpr uint64_t kSmallestReference = 4096;

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

std::optional<FileRange> range_in(const std::shared_ptr<const MappedFile>& file, std::string_view bytes) {
  if (!file || !lies_in(file->contents(), bytes)) return std::nullopt;
  return FileRange{file, static_cast<uint64_t>(bytes.data() - file->contents().data()), bytes.size()};
}

void Encoder::append_varint(uint64_t number) {
  if (number < 0x80) return buffer_.push_back(static_cast<char>(number));
  protozero::add_varint_to_buffer(&buffer_, number);
}

void Encoder::append(std::string_view bytes) {
  std::optional<FileRange> range = bytes.size() >= kSmallestReference ? range_in(source_, bytes) : std::nullopt;
  if (range) return append(std::move(*range));
  buffer_.append(bytes);
}

void Encoder::append(FileRange range) {
  if (range.size < kSmallestReference) {
    buffer_.append(range.file->contents().substr(range.offset, range.size));
    return;
  }
  referenced_ += range.size;
  references_.push_back({buffer_.size(), std::move(range)});
}

void Encoder::append(const Tensor& tensor) {
  if (const FileRange* range = tensor.file_range()) return append(*range);
  if (tensor.byte_size() < kSmallestReference) return append(as_text(tensor.loaded().bytes()));
  referenced_ += tensor.byte_size();
  references_.push_back({buffer_.size(), tensor});
}

void Encoder::add_integer(Key key, int64_t number) {
  append_varint(key);
  append_varint(static_cast<uint64_t>(number));
}

void Encoder::add_float(Key key, double number) {
  const auto narrow = static_cast<float>(number);
  append_varint(key);
  append(as_text(std::as_bytes(std::span(&narrow, 1))));
}

void Encoder::add_bytes(Key key, std::string_view bytes) {
  append_varint(key);
  append_varint(bytes.size());
  append(bytes);
}

void Encoder::add_nested(Key key, FunctionRef<void()> fill) {
  append_varint(key);
  const size_t length_position = buffer_.size();
  buffer_.push_back(0);
  const size_t first_reference = references_.size();
  const uint64_t start = size();
  fill();
  char length[protozero::max_varint_length];
  const auto width = static_cast<size_t>(protozero::add_varint_to_buffer(length, size() - start));
  buffer_[length_position] = length[0];
  if (width == 1) return;
  buffer_.insert(length_position + 1, length + 1, width - 1);
  for (size_t i = first_reference; i < references_.size(); ++i) references_[i].position += width - 1;
}

void Encoder::visit(FunctionRef<void(std::string_view)> take_bytes,
                    FunctionRef<void(const FileRange&)> take_range) const {
  const std::string_view buffer = buffer_;
  size_t done = 0;
  for (const Reference& reference : references_) {
    take_bytes(buffer.substr(done, reference.position - done));
    done = reference.position;
    if (const auto* range = std::get_if<FileRange>(&reference.bytes)) {
      take_range(*range);
    } else {
      std::get<Tensor>(reference.bytes).for_each_block([&take_bytes](const Tensor& block) {
        take_bytes(as_text(block.bytes()));
        return true;
      });
    }
  }
  take_bytes(buffer.substr(done));
}

void Encoder::write_to(OutputFile& file) const {
  file.reserve(size());
  visit([&file](std::string_view bytes) { file.write(bytes); }, [&file](const FileRange& range) { file.write(range); });
}

std::string Encoder::to_string() const {
  std::string all;
  all.reserve(size());
  visit([&all](std::string_view bytes) { all.append(bytes); },
        [&all](const FileRange& range) {
          all.resize(all.size() + range.size);
          range.file->read(range.offset, std::as_writable_bytes(std::span(all)).last(range.size));
        });
  return all;
}

}  // namespace regraft
