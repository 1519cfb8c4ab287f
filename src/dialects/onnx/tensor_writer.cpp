#include "dialects/onnx/tensor_writer.h"

#include "dialects/onnx/records.h"

namespace regraft::onnx {
namespace {

/// Smaller tensors stay in the model, where shape inference can read them.
constexpr uint64_t kSmallestApart = 1024;

/// ONNX asks for this, so that a runtime can map each tensor.
constexpr uint64_t kAlignment = 4096;

bool locates_elements(Key key) {
  const uint32_t number = key >> 3U;
  return key == tensor_proto::kRawData || key == tensor_proto::kExternalData || key == tensor_proto::kDataLocation ||
         number == tensor_proto::kFloatData || number == tensor_proto::kDoubleData ||
         number == tensor_proto::kInt32Data || number == tensor_proto::kInt64Data ||
         number == tensor_proto::kUint64Data;
}

}  // namespace

void TensorWriter::add_elements(uint64_t size, bool apart, FunctionRef<void(Encoder&)> append) {
  if (!apart || size < kSmallestApart) return out_.add_nested(tensor_proto::kRawData, [&] { append(out_); });
  data_.append(std::string((kAlignment - data_.size() % kAlignment) % kAlignment, '\0'));
  const auto add_entry = [this](std::string_view key, std::string_view value) {
    out_.add_nested(tensor_proto::kExternalData, [&] {
      out_.add_bytes(entry_proto::kKey, key);
      out_.add_bytes(entry_proto::kValue, value);
    });
  };
  add_entry("location", location_);
  add_entry("offset", std::to_string(data_.size()));
  add_entry("length", std::to_string(size));
  out_.add_integer(tensor_proto::kDataLocation, tensor_proto::kExternal);
  append(data_);
}

void TensorWriter::add(Key key, const Tensor& tensor, std::string_view name) {
  out_.add_nested(key, [&] {
    for (const int64_t extent : tensor.extents()) out_.add_integer(tensor_proto::kDims, extent);
    out_.add_integer(tensor_proto::kDataType, static_cast<int64_t>(tensor.dtype()));
    if (!name.empty()) out_.add_bytes(tensor_proto::kName, name);
    if (tensor.dtype() == DType::kString) {
      const Tensor loaded = tensor.loaded();
      for (const std::string& text : loaded.strings()) out_.add_bytes(bytes_key(tensor_proto::kStringData), text);
      return;
    }
    const bool was_apart = tensor.file_range() != nullptr && tensor.file_range()->file != state_.file;
    const bool apart =
        placement_ == Placement::kAllApart || (placement_ == Placement::kWeightsApart && (!name.empty() || was_apart));
    add_elements(tensor.byte_size(), apart, [&tensor](Encoder& to) { to.append(tensor); });
  });
}

void TensorWriter::copy_tensor(std::string_view record, std::optional<std::string_view> name) {
  const TensorRecord stored(record);
  const bool leaves_file = stored.is_external && placement_ != Placement::kAsStored;
  const bool may_leave_model = !stored.is_external && placement_ == Placement::kAllApart &&
                               record.size() >= kSmallestApart && stored.dtype != DType::kString;
  const Tensor leaving_model = may_leave_model ? stored.tensor(state_) : Tensor();
  const bool moves = leaves_file || leaving_model;
  const bool is_renamed = name && *name != stored.name;
  if (!moves && !is_renamed) return out_.append(record);

  if (is_renamed) out_.add_bytes(tensor_proto::kName, *name);
  for (Fields field(record); field.next();) {
    const bool is_replaced = field.key == tensor_proto::kName ? is_renamed : moves && locates_elements(field.key);
    if (!is_replaced) out_.append(field.whole);
  }
  if (leaves_file) {
    const FileRange range = stored.external_range(state_);
    add_elements(range.size, placement_ != Placement::kInside, [&range](Encoder& to) { to.append(range); });
  } else if (leaving_model) {
    add_elements(leaving_model.byte_size(), true, [&leaving_model](Encoder& to) { to.append(leaving_model); });
  }
}

void TensorWriter::copy(Key key, Message message, std::string_view record, std::optional<std::string_view> name) {
  if (!name && placement_ == Placement::kAsStored) return out_.add_bytes(key, record);
  out_.add_nested(key, [&] {
    if (message == Message::kTensor) return copy_tensor(record, name);
    for (Fields field(record); field.next();) {
      if (const std::optional<Message> inner = nested_message(message, field.key)) {
        copy(field.key, *inner, field.bytes, field.key == sparse_proto::kValues ? name : std::nullopt);
      } else {
        out_.append(field.whole);
      }
    }
  });
}

}  // namespace regraft::onnx
