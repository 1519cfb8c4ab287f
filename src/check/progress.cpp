#include "check/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

namespace regraft {
namespace {

constexpr std::chrono::milliseconds kDelay{1000};
constexpr std::chrono::milliseconds kInterval{100};
constexpr const char* kWipe = "\r\x1b[K";

}  // namespace

Progress::Progress() : is_terminal_(::isatty(STDERR_FILENO) != 0), start_(Clock::now()), next_(start_ + kDelay) {}

void Progress::begin(std::string task) {
  if (is_shown_) std::fputs(kWipe, stderr);
  is_shown_ = false;
  task_ = std::move(task);
}

void Progress::show(std::string_view unit, int64_t done, int64_t total) {
  if (!is_terminal_ || Clock::now() < next_) return;
  next_ = Clock::now() + kInterval;
  is_shown_ = true;
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start_).count();
  const std::string of_total = total > 0 ? fmt::format(" of {}", total) : "";
  std::fputs(fmt::format("{}{}: {} {}{} ({} s)", kWipe, task_, unit, done, of_total, seconds).c_str(), stderr);
}

}  // namespace regraft
