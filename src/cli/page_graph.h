#pragma once

#include "cli/json.h"
#include "diff/flat_graph.h"

namespace regraft::cli {

/// The vertices as src/diff/page/drawing.js describes them.
Json page_graph(const diff::FlatGraph& graph);

}  // namespace regraft::cli
