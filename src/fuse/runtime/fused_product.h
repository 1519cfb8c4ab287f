#pragma once

#include <array>
#include <span>
#include <vector>

#include "fuse/runtime/schedule.h"

namespace regraft::fuse {

/// Row-major floats.
struct Array {
  const float* data;
  std::vector<int64_t> extents;
};

/// What a fused node keeps between its runs.
class FusedKernel {
 public:
  /// `operand_count` includes the factors.
  FusedKernel(Program program, size_t operand_count, std::array<bool, kFactorCount> transposes);

  /// Packs the right factor once, which must then be the same in each run.
  void keep_weights(const Array& b);

 private:
  friend class FusedRun;

  Schedule schedule_;
  std::array<bool, kFactorCount> transposes_;
  std::vector<std::vector<kernels::TileRow>> packed_;
};

/// One run of a fused node, as tasks that may go in any order and on any thread.
class FusedRun {
 public:
  /// The kernel and the operands must outlive it. Throws an `Error` if the shapes do not fit.
  FusedRun(const FusedKernel& kernel, std::span<const Array> operands);

  /// Of each result.
  const std::vector<int64_t>& extents() const { return extents_; }
  int64_t task_count() const { return task_count_; }
  void compute(int64_t task, std::span<float* const> results) const;

 private:
  class Epilogue;

  /// Where the element at `index` of the product's first `axes` axes lies, by these strides.
  int64_t offset(const std::vector<int64_t>& strides, int64_t index, size_t axes) const;

  const FusedKernel& kernel_;
  std::span<const Array> operands_;
  std::vector<int64_t> extents_;

  /// Of each operand, for each axis of the product; 0 where it is broadcast. The factors' count whole matrices, and
  /// have none for the last two axes.
  std::vector<std::vector<int64_t>> strides_;

  /// A batch that shares its right factor counts as the rows of one product.
  kernels::ProductSize size_{};
  int64_t task_count_ = 0;
};

}  // namespace regraft::fuse
