#pragma once

#include <optional>
#include <string_view>

namespace regraft {

inline constexpr std::string_view kTextFile = "a text file";
inline constexpr std::string_view kGraphDefFile = "a TensorFlow GraphDef";

/// What these bytes, which a reader refuses, look like instead: "a TFLite model", say.
std::optional<std::string_view> recognize_foreign_file(std::string_view contents);

}  // namespace regraft
