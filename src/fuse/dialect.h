#pragma once

#include "fuse/runtime/program.h"
#include "ir/dialect.h"
#include "ir/inference.h"

namespace regraft::fuse {

/// Our own domain, which has the fused node.
const Dialect& dialect();
const Op& fused_op();

/// These throw an `Error` for a fused node that is not valid.
Program program_of(const Call& call);
std::array<bool, kFactorCount> transposes_of(const Call& call);

}  // namespace regraft::fuse
