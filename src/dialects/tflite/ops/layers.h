#pragma once

#include "dialects/meanings/meanings.h"

namespace regraft::tfl {

/// The builtins that TensorFlow lacks, or spells in another way.
common::Meanings layer_meanings();
common::Meanings recurrent_meanings();

}  // namespace regraft::tfl
