#pragma once

#include "ir/tensor.h"

namespace regraft {

struct Tensor::Storage {
  std::unique_ptr<std::byte[]> bytes;
  std::vector<std::string> strings;
  bool in_memory = false;

  FileRange range;
  Tensor repeated;
  std::function<Tensor()> compute;
  int depth = 0;

  /// It counts in these extents, whatever those of a tensor that shares the storage.
  Slicer slicer{};
  Extents computed_extents;
};

}  // namespace regraft
