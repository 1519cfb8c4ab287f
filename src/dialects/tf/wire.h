#pragma once

#include "dialects/common/protobuf.h"

// The fields of TensorFlow's messages.

namespace regraft::tf {

// clang-format off
namespace graph_def {
inline constexpr Key kNode = bytes_key(1), kLibrary = bytes_key(2), kVersions = bytes_key(4);
/// Of the library, and of the versions.
inline constexpr Key kFunction = bytes_key(1), kProducer = varint_key(1);
}
namespace function_def {
inline constexpr Key kSignature = bytes_key(1), kNode = bytes_key(3), kReturned = bytes_key(4), kAwaited = bytes_key(6);
/// Of the signature. Its parameters and results have a name too.
inline constexpr Key kName = bytes_key(1), kParameter = bytes_key(2), kResult = bytes_key(3);
}
namespace node_def {
inline constexpr Key kName = bytes_key(1), kOp = bytes_key(2), kInput = bytes_key(3), kDevice = bytes_key(4),
    kAttribute = bytes_key(5);
/// Of an attribute's entry.
inline constexpr Key kKey = bytes_key(1), kValue = bytes_key(2);
}
namespace attr_value {
/// A list's fields have the numbers of the single values.
inline constexpr uint32_t kList = 1, kString = 2, kInt = 3, kFloat = 4, kBool = 5, kDType = 6, kShape = 7, kTensor = 8,
    kFunction = 10;
}
namespace shape_proto {
inline constexpr Key kDim = bytes_key(2), kUnknownRank = varint_key(3), kSize = varint_key(1);
}
namespace tensor_proto {
inline constexpr Key kDType = varint_key(1), kShape = bytes_key(2), kContent = bytes_key(4);
}
// clang-format on

/// Up to this producer version, a Placeholder's scalar shape stands for an unknown one.
inline constexpr int64_t kLastVersionWithoutScalars = 21;

}  // namespace regraft::tf
