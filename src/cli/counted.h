#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace regraft::cli {

/// As in "1 node" and "2 nodes".
inline std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace regraft::cli
