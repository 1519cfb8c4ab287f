#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace regraft {

/// A map from well-mixed hashes, which allocates nothing per entry. The keys 0 and 1 share an entry.
template <typename T>
class WordMap {
 public:
  explicit WordMap(size_t expected = 0) : slots_(std::bit_ceil(std::max<size_t>(expected + expected / 2, 16))) {}

  /// Adds a default value if there is none, which moves the others.
  T& operator[](uint64_t hash) {
    if (size_ * 4 >= slots_.size() * 3) grow();
    hash = std::max<uint64_t>(hash, 1);
    Slot& slot = slot_of(hash);
    size_ += std::exchange(slot.hash, hash) == 0 ? 1 : 0;
    return slot.value;
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    T value = {};
  };

  Slot& slot_of(uint64_t hash) {
    const size_t mask = slots_.size() - 1;
    size_t place = hash & mask;
    while (slots_[place].hash != 0 && slots_[place].hash != hash) place = (place + 1) & mask;
    return slots_[place];
  }

  void grow() {
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
      if (old.hash != 0) slot_of(old.hash) = old;
    }
  }

  std::vector<Slot> slots_;
  size_t size_ = 0;
};

}  // namespace regraft
