#pragma once

#include "dialects/meanings/meanings.h"

namespace regraft::tfl {

/// The builtins that TensorFlow lacks, or spells in another way.
meanings::Meanings layer_meanings();
meanings::Meanings recurrent_meanings();

}  // namespace regraft::tfl
