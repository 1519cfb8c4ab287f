#pragma once

#include <string>
#include <vector>

#include "ir/model.h"

namespace regraft {

/// Changes to what a model takes and gives, spelled as on the command line.
struct InterfaceEdits {
  /// As in "x:1,3,224,224". A size is a number, a name or "?". An inner value becomes an input.
  std::vector<std::string> input_shapes;

  /// As in "a,b": the new outputs, which may be inner values.
  std::vector<std::string> outputs;

  /// As in "batch=1".
  std::vector<std::string> dims;

  /// Makes constants of the inputs that have defaults.
  bool freeze_initializers = false;

  /// Drops the assumption that dimensions of one name have one size. Declarations keep their names.
  bool distinct_dims = false;
};

/// Edits the main graph, and leaves it sorted and inferred if shapes or outputs changed. Returns the names of
/// the inputs that are gone. Throws an `Error` for a malformed edit, an unknown name, and shapes on which the
/// model cannot run.
std::vector<std::string> apply_edits(Model& model, const InterfaceEdits& edits);

}  // namespace regraft
