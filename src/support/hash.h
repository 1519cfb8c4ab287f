#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace regraft {

uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

inline uint64_t hash_text(std::string_view text, uint64_t seed = 0) {
  return hash_bytes(std::as_bytes(std::span(text)), seed);
}

/// Folds `word` into `seed`; the order of words matters.
inline uint64_t hash_word(uint64_t word, uint64_t seed) {
  const uint64_t mixed = (seed ^ word) * 0x9E3779B97F4A7C15ULL;
  return (mixed ^ (mixed >> 29U)) + 1;
}

}  // namespace regraft
