#pragma once

#include <optional>
#include <unordered_map>

#include "dialects/tflite/file_state.h"

namespace regraft::tfl {

/// A file gives every tensor plain sizes, those of one run, and says in a signature which of them may vary.
struct StoredShape {
  Extents sizes;

  /// The same with -1 for each that may.
  Extents signature;
  bool has_rank = true;

  bool operator==(const StoredShape&) const = default;
};

/// The shapes to write for the values of an inferred model.
class StoredShapes {
 public:
  explicit StoredShapes(const Model& model);

  /// Nothing if the value's record has it right.
  std::optional<StoredShape> of(const Value& value) const;

 private:
  void add_entry(const Graph& graph);

  const FileState& state_;
  bool has_new_input_shapes_ = false;

  /// Where the inputs have open sizes: the shapes that follow from their stored ones.
  std::unordered_map<const Value*, Shape> in_one_run_;
};

}  // namespace regraft::tfl
