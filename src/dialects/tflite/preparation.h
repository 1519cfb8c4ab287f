#pragma once

#include <vector>

#include "ir/model.h"

namespace regraft::tfl {

/// Sorts, infers and names the model, and respells what a file or a runtime has no form for: an IDENTITY becomes
/// a RESHAPE, and a convolution gets a bias. Returns the graphs in the order of the file's subgraphs.
std::vector<Graph*> prepare_for_writing(Model& model);

}  // namespace regraft::tfl
