#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "dialects/common/protobuf.h"

// The fields of ONNX's messages, each as the key that precedes it on the wire: its number and wire type.

namespace regraft::onnx {

// clang-format off
namespace model_proto {
inline constexpr Key kIrVersion = varint_key(1), kProducerName = bytes_key(2), kGraph = bytes_key(7),
    kOpsetImport = bytes_key(8), kTrainingInfo = bytes_key(20), kFunction = bytes_key(25);
}
namespace opset_proto {
inline constexpr Key kDomain = bytes_key(1), kVersion = varint_key(2);
}
namespace entry_proto {
inline constexpr Key kKey = bytes_key(1), kValue = bytes_key(2);
}
namespace training_proto {
inline constexpr Key kInitialization = bytes_key(1), kAlgorithm = bytes_key(2), kInitializationBinding = bytes_key(3),
    kUpdateBinding = bytes_key(4);
}
namespace function_proto {
inline constexpr Key kName = bytes_key(1), kInput = bytes_key(4), kOutput = bytes_key(5), kParameter = bytes_key(6),
    kNode = bytes_key(7), kOpsetImport = bytes_key(9), kDomain = bytes_key(10), kDefault = bytes_key(11),
    kValueInfo = bytes_key(12), kOverload = bytes_key(13);
}
namespace graph_proto {
inline constexpr Key kNode = bytes_key(1), kName = bytes_key(2), kInitializer = bytes_key(5), kInput = bytes_key(11),
    kOutput = bytes_key(12), kValueInfo = bytes_key(13), kAnnotation = bytes_key(14),
    kSparseInitializer = bytes_key(15);
}
namespace annotation_proto {
inline constexpr Key kTensorName = bytes_key(1), kParameter = bytes_key(2);
}
namespace node_proto {
inline constexpr Key kInput = bytes_key(1), kOutput = bytes_key(2), kName = bytes_key(3), kOpType = bytes_key(4),
    kAttribute = bytes_key(5), kDocString = bytes_key(6), kDomain = bytes_key(7), kOverload = bytes_key(8),
    kMetadata = bytes_key(9);
}
namespace attribute_proto {
inline constexpr Key kName = bytes_key(1), kFloat = fixed32_key(2), kInt = varint_key(3), kString = bytes_key(4),
    kTensor = bytes_key(5), kGraph = bytes_key(6), kFloats = fixed32_key(7), kPackedFloats = bytes_key(7),
    kInts = varint_key(8), kPackedInts = bytes_key(8), kStrings = bytes_key(9), kTensors = bytes_key(10),
    kGraphs = bytes_key(11), kTypeProto = bytes_key(14), kType = varint_key(20), kReference = bytes_key(21),
    kSparseTensor = bytes_key(22), kSparseTensors = bytes_key(23);
}
enum class AttributeCode : uint8_t {
  kUndefined = 0, kFloat = 1, kInt = 2, kString = 3, kTensor = 4, kGraph = 5, kFloats = 6, kInts = 7, kStrings = 8,
  kGraphs = 10, kSparseTensor = 11, kTypeProto = 13,
};
namespace tensor_proto {
inline constexpr Key kDims = varint_key(1), kPackedDims = bytes_key(1), kDataType = varint_key(2),
    kSegment = bytes_key(3), kName = bytes_key(8), kRawData = bytes_key(9), kExternalData = bytes_key(13),
    kDataLocation = varint_key(14);
/// Numbers of the fields that hold elements, packed or not.
inline constexpr uint32_t kFloatData = 4, kInt32Data = 5, kStringData = 6, kInt64Data = 7, kDoubleData = 10,
    kUint64Data = 11;
inline constexpr uint64_t kExternal = 1;
}
namespace sparse_proto {
inline constexpr Key kValues = bytes_key(1), kIndices = bytes_key(2), kDims = varint_key(3), kPackedDims = bytes_key(3);
}
namespace value_info_proto {
inline constexpr Key kName = bytes_key(1), kType = bytes_key(2);
}
namespace type_proto {
inline constexpr Key kTensor = bytes_key(1), kSequence = bytes_key(4), kMap = bytes_key(5), kOpaque = bytes_key(7),
    kSparseTensor = bytes_key(8), kOptional = bytes_key(9);
/// Of the messages inside it.
inline constexpr Key kDType = varint_key(1), kShape = bytes_key(2), kElement = bytes_key(1), kMapValue = bytes_key(2),
    kDim = bytes_key(1), kDimValue = varint_key(1), kDimParam = bytes_key(2);
}
// clang-format on

/// The messages in which a tensor may lie.
enum class Message : uint8_t { kTraining, kGraph, kNode, kAttribute, kSparseTensor, kTensor };

/// What such a field of such a message is, if a tensor may lie in it.
std::optional<Message> nested_message(Message outer, Key key);

/// A domain as the IR and as files spell it.
std::string_view domain_in_ir(std::string_view in_file);
std::string_view domain_in_file(std::string_view in_ir);

}  // namespace regraft::onnx
