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

  /// As in "scale=0.5": inputs that become constants. See `given_tensor`.
  std::vector<std::string> fixed_inputs;

  /// As in "a,b": values that become outputs too, and values that no rewrite may replace.
  std::vector<std::string> exposed;
  std::vector<std::string> protected_values;

  /// As in "old=new". They come last, so all other edits have the old names.
  std::vector<std::string> renames;
};

/// Edits the main graph, and leaves it sorted and inferred if shapes or outputs changed. Returns the names of
/// the inputs that are gone. Throws an `Error` for a malformed edit, an unknown name, and shapes on which the
/// model cannot run.
std::vector<std::string> apply_edits(Model& model, const InterfaceEdits& edits);

}  // namespace regraft
