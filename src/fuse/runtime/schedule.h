#pragma once

#include <array>
#include <vector>

#include "fuse/runtime/program.h"

namespace regraft::fuse {

/// A program as calls of tile kernels on numbered views. The views are, in this order: the product, the operands,
/// the results, the numbers and the temporaries.
struct Schedule {
  struct Call {
    kernels::TileKernel compute;
    kernels::ViewChoice views;
  };

  Schedule(Program program, size_t operands);

  size_t first_result() const { return 1 + operand_count; }
  size_t first_number() const { return first_result() + result_count; }
  size_t first_temporary() const { return first_number() + numbers.size(); }

  size_t operand_count;
  size_t result_count;
  std::vector<kernels::TileRow> numbers;
  size_t temporary_count = 0;
  std::vector<Call> calls;
};

}  // namespace regraft::fuse
