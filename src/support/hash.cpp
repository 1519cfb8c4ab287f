#include "support/hash.h"

#include <xxhash.h>

#include <new>

namespace regraft {

uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

BlockHash::BlockHash(uint64_t seed) : state_(XXH3_createState()) {
  if (state_ == nullptr) throw std::bad_alloc();
  XXH3_64bits_reset_withSeed(state_, seed);
}

BlockHash::~BlockHash() { XXH3_freeState(state_); }
void BlockHash::add(std::span<const std::byte> bytes) { XXH3_64bits_update(state_, bytes.data(), bytes.size()); }
uint64_t BlockHash::value() const { return XXH3_64bits_digest(state_); }

}  // namespace regraft
