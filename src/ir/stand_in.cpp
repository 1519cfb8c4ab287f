#include "ir/stand_in.h"

#include <utility>

namespace regraft {
namespace {

thread_local StandIn* current = nullptr;

}  // namespace

StandIn::StandIn(Choice choice) : choice_(choice), outer_(std::exchange(current, this)) {}
StandIn::~StandIn() { current = outer_; }

std::optional<int64_t> StandIn::for_signed(int bits) {
  if (current == nullptr || bits < 32) return std::nullopt;
  current->was_asked_ = true;
  const int64_t highest = bits == 32 ? INT32_MAX : INT64_MAX;
  switch (current->choice_) {
    case Choice::kLowest: return -highest - 1;
    case Choice::kZero: return 0;
    case Choice::kHighest: return highest;
    default: return std::nullopt;
  }
}

}  // namespace regraft
