#include "support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <numeric>
#include <vector>

namespace regraft {
namespace {

/// The length of the UTF-8 sequence that starts `text` if it is safe to show, else 0.
size_t shown_length(std::string_view text) {
  char padded[4] = {};
  text.copy(padded, sizeof padded);
  uint32_t code = 0;
  int invalid = 0;
  const char* end = fmt::detail::utf8_decode(padded, &code, &invalid);
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return invalid != 0 || control || reorders ? 0 : static_cast<size_t>(end - padded);
}

std::string escaped(std::string_view text, std::string_view also) {
  std::string result;
  while (!text.empty()) {
    const size_t length = shown_length(text);
    if (length == 0) {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else {
      if (also.find(text[0]) != std::string_view::npos) result += '\\';
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

/// Insertions, deletions, substitutions and swaps of neighbours, ignoring case.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) == std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<size_t> older(b.size() + 1);
  std::vector<size_t> old(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) { return escaped(text, ""); }

std::string string_literal(std::string_view text) { return '"' + escaped(text, "\"\\") + '"'; }

std::optional<std::string_view> closest(std::string_view word, std::span<const std::string_view> candidates) {
  constexpr size_t kLongestCompared = 256;
  if (word.size() > kLongestCompared) return std::nullopt;
  std::optional<std::string_view> best;
  size_t limit = std::min<size_t>(word.size() / 3 + 1, 4) + (word.size() > 1 ? 1 : 0);
  for (const std::string_view candidate : candidates) {
    if (candidate.size() >= word.size() + limit || word.size() >= candidate.size() + limit) continue;
    if (const size_t distance = edit_distance(word, candidate); distance < limit) {
      limit = distance;
      best = candidate;
    }
  }
  return best;
}

std::string did_you_mean(std::string_view word, std::span<const std::string_view> candidates) {
  const auto best = closest(word, candidates);
  return best ? fmt::format("did you mean '{}'?", printable(*best)) : "";
}

void add_item(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string readable_size(uint64_t bytes) {
  const auto size = static_cast<double>(bytes);
  if (size >= 1e9) return fmt::format("{:.2f} GB", size / 1e9);
  if (size >= 1e6) return fmt::format("{:.1f} MB", size / 1e6);
  if (size >= 1e3) return fmt::format("{:.1f} kB", size / 1e3);
  return fmt::format("{} B", bytes);
}

}  // namespace regraft
