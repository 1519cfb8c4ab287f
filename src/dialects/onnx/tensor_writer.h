#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "dialects/common/encoder.h"
#include "dialects/onnx/file_state.h"
#include "dialects/onnx/wire.h"

namespace regraft::onnx {

struct TensorRecord;

/// Where the elements of tensors go.
enum class Placement : uint8_t {
  kAsStored,      ///< Records keep their place, even an external one. New tensors are inside the model.
  kInside,        ///< All are inside the model.
  kWeightsApart,  ///< Large tensors that were external or are new initializers go to the data file.
  kAllApart,      ///< All large tensors go to the data file.
};

/// Adds tensors to a model's bytes, and their elements there or to its data file.
class TensorWriter {
 public:
  TensorWriter(const FileState& state, Placement placement, std::string location, Encoder& model, Encoder& data)
      : state_(state), placement_(placement), location_(std::move(location)), out_(model), data_(data) {}

  /// An initializer has a name, and an attribute's tensor has none.
  void add(Key key, const Tensor& tensor, std::string_view name = {});

  /// Copies a record, with the tensors in it placed anew. `name` renames a tensor or a sparse one.
  void copy(Key key, Message message, std::string_view record, std::optional<std::string_view> name = std::nullopt);

 private:
  void copy_tensor(std::string_view record, std::optional<std::string_view> name);

  /// `append` adds `size` bytes to the encoder that it is given.
  void add_elements(uint64_t size, bool apart, FunctionRef<void(Encoder&)> append);

  const FileState& state_;
  Placement placement_;
  std::string location_;
  Encoder& out_;
  Encoder& data_;
};

}  // namespace regraft::onnx
