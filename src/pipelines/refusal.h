#pragma once

#include <span>
#include <string>
#include <string_view>

#include "engine/decision_tree.h"
#include "ir/model.h"
#include "lang/rule.h"

namespace regraft {

/// Why the last of `rules` that matches the node, or else that is meant for its operator, does not apply. Empty if none
/// is. `tree` is theirs.
std::string why_not_lowered(Node& node, const DecisionTree& tree, std::span<const Rule* const> rules);

/// Unless `left` is empty, throws an `Error` that lists the operators of these nodes of the sorted main graph, says why
/// none of `rules` took them to `format`, and names the values at which a cut would leave them out.
void refuse_unconverted(const Model& model, std::span<Node* const> left, std::string_view format,
                        std::span<const Rule* const> rules);

}  // namespace regraft
