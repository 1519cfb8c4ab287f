#pragma once

#include <cstdint>
#include <optional>

namespace regraft {

/// A float that a signed integer of 32 or 64 bits cannot hold has no defined conversion, and evaluation refuses it.
/// Processors give the lowest integer, the highest or 0. While one of these lives, its thread converts to its choice.
class StandIn {
 public:
  enum class Choice : uint8_t { kNone, kLowest, kZero, kHighest };

  explicit StandIn(Choice choice);
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();

  bool was_asked() const { return was_asked_; }

  /// Nothing if the conversion must be refused.
  static std::optional<int64_t> for_signed(int bits);

 private:
  Choice choice_;
  bool was_asked_ = false;
  StandIn* outer_;
};

}  // namespace regraft
