#pragma once

#include <string>

#include "ir/model.h"

namespace regraft {

/// The model in the text form (docs/text-form.md). It names, sorts and infers the model first.
/// Throws an `Error` for an attribute that the text form cannot hold.
std::string to_text(Model& model);

/// The same, but equal for models that differ only in the names of inner values, nodes and graphs,
/// the order of independent nodes and of attributes, how constants are stored or shared, unused
/// constants, declarations other than those of the inputs, and attributes that have their defaults.
std::string to_canonical_text(Model& model);

}  // namespace regraft
