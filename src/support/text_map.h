#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "support/hash.h"

namespace regraft {

/// A hash map from borrowed text that allocates nothing per entry. Insertion moves the values.
template <typename T>
class TextMap {
 public:
  explicit TextMap(size_t expected = 0) {
    entries_.reserve(expected);
    rebuild(expected);
  }

  const T* find(std::string_view key) const {
    const uint32_t entry = slots_[place(key, static_cast<uint32_t>(hash_text(key)))];
    return entry == 0 ? nullptr : &entries_[entry - 1].value;
  }

  /// The value under `key`, which is `value` if there was none, and whether it was added.
  std::pair<T*, bool> insert(std::string_view key, T value = {}) {
    if (entries_.size() * 2 >= slots_.size()) rebuild(entries_.size() * 2);
    const auto hash = static_cast<uint32_t>(hash_text(key));
    uint32_t& entry = slots_[place(key, hash)];
    if (entry != 0) return {&entries_[entry - 1].value, false};
    entries_.push_back({key, hash, std::move(value)});
    entry = static_cast<uint32_t>(entries_.size());
    return {&entries_.back().value, true};
  }

 private:
  struct Entry {
    std::string_view key;
    uint32_t hash;
    T value;
  };

  size_t place(std::string_view key, uint32_t hash) const {
    const size_t mask = slots_.size() - 1;
    size_t slot = hash & mask;
    while (slots_[slot] != 0 && (entries_[slots_[slot] - 1].hash != hash || entries_[slots_[slot] - 1].key != key)) {
      slot = (slot + 1) & mask;
    }
    return slot;
  }

  void rebuild(size_t capacity) {
    slots_.assign(std::bit_ceil(std::max<size_t>(capacity * 2 + 1, 8)), 0);
    for (uint32_t i = 0; i < entries_.size(); ++i) slots_[place(entries_[i].key, entries_[i].hash)] = i + 1;
  }

  std::vector<Entry> entries_;

  /// One more than an index into `entries_`; 0 where free.
  std::vector<uint32_t> slots_;
};

}  // namespace regraft
