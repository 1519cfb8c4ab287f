#pragma once

#include <string_view>
#include <vector>

#include "engine/rewriter.h"

// The steps that conversions between dialects share.

namespace regraft {

/// Lets rules build the operators of `dialect` beside the old ones.
void import_dialect(Model& model, std::string_view dialect, int64_t version);

/// Drops the records and declarations that the model's file left on it, and the opsets that no node uses any more.
void forget_source(Model& model);

/// In the graph's order.
std::vector<Node*> nodes_of_domain(const Model& model, std::string_view domain);

/// Adds what a later run did.
void append(RewriteReport& report, RewriteReport later);

}  // namespace regraft
