#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

namespace regraft {

/// The parts without the spaces around them; none for an empty text.
inline std::vector<std::string_view> split_at_commas(std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    std::string_view part = text.substr(start, end - start);
    part.remove_prefix(std::min(part.find_first_not_of(' '), part.size()));
    parts.push_back(part.substr(0, part.find_last_not_of(' ') + 1));
    start = end + 1;
  }
  return parts;
}

}  // namespace regraft
