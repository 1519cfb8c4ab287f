#pragma once

#include <cstdint>

namespace regraft::kernels {

/// The instruction sets that the kernels are compiled for. A processor that has one has those before it.
enum class Target : uint8_t { kBaseline, kAvx2, kAvx3 };

/// The best target of this processor, up to the limit and to REGRAFT_SIMD in the environment.
Target active_target();

/// Lets a test run the kernels of lesser processors.
void limit_target(Target limit);

}  // namespace regraft::kernels
