#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

namespace regraft::tester {

/// SplitMix64. The standard library's distributions differ between implementations.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30U)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27U)) * 0x94D049BB133111EB;
    return z ^ (z >> 31U);
  }

  /// 0 if there is nothing to choose from.
  int64_t below(int64_t count) { return count > 0 ? static_cast<int64_t>(bits() % static_cast<uint64_t>(count)) : 0; }
  int64_t between(int64_t lowest, int64_t highest) { return lowest + below(highest - lowest + 1); }
  double real(double lowest, double highest) {
    return lowest + (highest - lowest) * static_cast<double>(bits() >> 11U) * 0x1p-53;
  }
  bool percent(int64_t chance) { return below(100) < chance; }

  template <typename T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(std::ssize(items))];
  }
  template <typename Items>
  auto among(const Items& items) {
    return items[below(std::ssize(items))];
  }
  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (int64_t i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  uint64_t state_;
};

}  // namespace regraft::tester
