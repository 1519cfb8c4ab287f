#include "kernels/target.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string_view>

namespace regraft::kernels {
namespace {

std::atomic<Target> target_limit{Target::kAvx3};

Target best_target() {
#if defined(__x86_64__)
  // Every processor with these also has F16C, which Clang cannot ask for.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    return Target::kBaseline;
  }
  const bool avx3 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return avx3 ? Target::kAvx3 : Target::kAvx2;
#else
  return Target::kBaseline;
#endif
}

Target allowed_target() {
  const char* setting = std::getenv("REGRAFT_SIMD");
  const std::string_view name = setting != nullptr ? setting : "";
  return name == "baseline" ? Target::kBaseline : name == "avx2" ? Target::kAvx2 : Target::kAvx3;
}

}  // namespace

Target active_target() {
  static const Target best = std::min(best_target(), allowed_target());
  return std::min(best, target_limit.load(std::memory_order_relaxed));
}

void limit_target(Target limit) { target_limit = limit; }

}  // namespace regraft::kernels
