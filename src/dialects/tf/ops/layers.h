#pragma once

#include "dialects/meanings/meanings.h"

// The operators that TFLite lacks, or spells in another way. Each table is defined in the file of its name.

namespace regraft::tf {

meanings::Meanings layer_meanings();
meanings::Meanings plumbing_meanings();

}  // namespace regraft::tf
