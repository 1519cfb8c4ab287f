#pragma once

#include <optional>
#include <string_view>

namespace regraft::onnx {

/// What these bytes, which are no ONNX model, look like instead: "a TFLite model", say.
std::optional<std::string_view> recognize_foreign_file(std::string_view contents);

}  // namespace regraft::onnx
