#pragma once

#include "dialects/meanings/meanings.h"

// The operators that TFLite lacks, or spells in another way. Each table is defined in the file of its name.

namespace regraft::tf {

common::Meanings layer_meanings();
common::Meanings plumbing_meanings();

}  // namespace regraft::tf
