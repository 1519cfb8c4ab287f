#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace regraft {

/// One line on standard error that tells how far long work has come. It shows only on a terminal, and only
/// once the work has taken a second.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { begin({}); }

  /// Wipes the line, and starts a part of the work.
  void begin(std::string task);

  /// As in "node 12 of 400". A `total` of 0 is not known.
  void show(std::string_view unit, int64_t done, int64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_terminal_;
  bool is_shown_ = false;
  Clock::time_point start_;
  Clock::time_point next_;
  std::string task_;
};

}  // namespace regraft
