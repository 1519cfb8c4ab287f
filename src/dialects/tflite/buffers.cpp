#include "dialects/tflite/buffers.h"

#include "dialects/tflite/tensors.h"

namespace regraft::tfl {
namespace {

constexpr uint64_t kAlignment = 16;

/// Room for a buffer's table, its length and its padding.
constexpr uint64_t kMostOverhead = 64;

/// Where the bytes of a buffer start that comes after `end`, with its length in front of them.
uint64_t next_start(uint64_t end) { return (end + sizeof(uint32_t) + kAlignment - 1) / kAlignment * kAlignment; }

template <typename T>
void store(std::string& bytes, size_t position, T value) {
  std::memcpy(bytes.data() + position, &value, sizeof(T));
}

}  // namespace

int64_t Buffers::add(Payload payload) {
  if (payload.size == 0) return 0;
  size_ += payload.size + kMostOverhead;
  payloads_.push_back(std::move(payload));
  return std::ssize(payloads_);
}

int64_t Buffers::add_metadata(std::variant<FileRange, std::string> bytes) {
  if (const auto* range = std::get_if<FileRange>(&bytes)) return add(Payload{*range, range->size, true});
  return add(Payload{std::get<std::string>(bytes), std::get<std::string>(bytes).size(), true});
}

int64_t Buffers::add(const FileRange& range) {
  const auto [entry, is_new] = by_range_.try_emplace({range.file.get(), range.offset, range.size});
  if (is_new) entry->second = add(Payload{range, range.size});
  return entry->second;
}

int64_t Buffers::add(const Tensor& tensor) {
  if (const FileRange* range = tensor.file_range()) return add(*range);
  if (tensor.dtype() != DType::kString) return add(Payload{tensor, tensor.byte_size()});
  const std::string bytes = stored_strings(tensor);
  return add(Payload{bytes, bytes.size()});
}

std::vector<TableOffset> Buffers::write_tables(FlatWriter& out, bool outside) const {
  std::vector<TableOffset> tables{TableWriter(out, "Buffer").finish()};
  for (const Payload& payload : payloads_) {
    TableWriter table(out, "Buffer");
    const bool is_outside = outside && !payload.is_metadata;
    table.reserve(is_outside ? "offset" : "data");
    if (is_outside) table.set_integer("size", static_cast<int64_t>(payload.size));
    tables.push_back(table.finish());
  }
  return tables;
}

std::vector<size_t> Buffers::order_in_file() const {
  std::vector<size_t> order;
  for (const bool is_metadata : {true, false}) {
    for (size_t i = 0; i < payloads_.size(); ++i) {
      if (payloads_[i].is_metadata == is_metadata) order.push_back(i);
    }
  }
  return order;
}

void Buffers::write(std::string flat_buffer, OutputFile& file) const {
  const std::vector<Table> tables = Table::trusted_root(flat_buffer).tables("buffers");
  uint64_t end = flat_buffer.size();
  const std::vector<size_t> order = order_in_file();
  for (const size_t i : order) {
    const uint64_t start = next_start(end);
    if (const char* field = tables[i + 1].address("data")) {
      const size_t position = field - flat_buffer.data();
      store(flat_buffer, position, static_cast<uint32_t>(start - sizeof(uint32_t) - position));
    } else {
      store(flat_buffer, tables[i + 1].address("offset") - flat_buffer.data(), start);
    }
    end = start + payloads_[i].size;
  }
  file.reserve(end);
  file.write(flat_buffer);
  for (const size_t i : order) {
    const Payload& payload = payloads_[i];
    std::string lead(next_start(file.size()) - file.size(), '\0');
    store(lead, lead.size() - sizeof(uint32_t), static_cast<uint32_t>(payload.size));
    file.write(lead);
    if (const auto* range = std::get_if<FileRange>(&payload.bytes)) file.write(*range);
    if (const auto* text = std::get_if<std::string>(&payload.bytes)) file.write(*text);
    if (const auto* tensor = std::get_if<Tensor>(&payload.bytes)) {
      tensor->for_each_block([&file](const Tensor& block) {
        file.write(block.bytes());
        return true;
      });
    }
  }
}

}  // namespace regraft::tfl
