#pragma once

// Include this before Highway. Highway's own dispatch lives in a shared library, which takes longer
// to load than a small model takes to optimize, so the kernels use its headers alone.

#include "kernels/target.h"

#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

/// `REGRAFT_DISPATCH(f)` is the `f` of the active target.
#if defined(__x86_64__) && !defined(__AVX2__)
#define REGRAFT_DISPATCH(function)                        \
  (active_target() == Target::kAvx3   ? &N_AVX3::function \
   : active_target() == Target::kAvx2 ? &N_AVX2::function \
                                      : &HWY_STATIC_DISPATCH(function))
#else
#define HWY_COMPILE_ONLY_STATIC
#define REGRAFT_DISPATCH(function) HWY_STATIC_DISPATCH(function)
#endif
