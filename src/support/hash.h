#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

struct XXH3_state_s;

namespace regraft {

uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

/// A hash of bytes that come in parts. Where they were cut does not matter.
class BlockHash {
 public:
  explicit BlockHash(uint64_t seed);
  BlockHash(const BlockHash&) = delete;
  BlockHash& operator=(const BlockHash&) = delete;
  ~BlockHash();

  void add(std::span<const std::byte> bytes);
  uint64_t value() const;

 private:
  XXH3_state_s* state_;
};

inline uint64_t hash_text(std::string_view text, uint64_t seed = 0) {
  return hash_bytes(std::as_bytes(std::span(text)), seed);
}

/// Folds `word` into `seed`; the order of words matters.
inline uint64_t hash_word(uint64_t word, uint64_t seed) {
  const uint64_t mixed = (seed ^ word) * 0x9E3779B97F4A7C15ULL;
  return (mixed ^ (mixed >> 29U)) + 1;
}

}  // namespace regraft
