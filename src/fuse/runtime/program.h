#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kernels/tile_operators.h"

// The fused node and its epilogue program, as docs/fuse.md specifies them. Stored models rely on all of it.

namespace regraft::fuse {

inline constexpr const char* kDomain = "regraft";
inline constexpr const char* kOperator = "FusedMatMul";
inline constexpr const char* kProgramAttribute = "program";
inline constexpr const char* kVersionAttribute = "program_version";
inline constexpr const char* kTransposeAttributes[] = {"transA", "transB"};
inline constexpr int64_t kProgramVersion = 1;

/// The node's operands that follow the two factors are those of the program.
inline constexpr size_t kFactorCount = 2;
inline constexpr size_t kMostSteps = 1000;

struct Argument {
  enum class Kind : uint8_t { kProduct, kOperand, kStep, kNumber };

  Kind kind = Kind::kProduct;
  size_t index = 0;
  float number = 0;
};

struct Step {
  const kernels::TileOperator* op;
  std::vector<Argument> arguments;
};

struct Program {
  std::vector<Step> steps;
  std::vector<Argument> results;
};

/// As in "t0 = Add(p, x0); t1 = Max(t0, 0.5); return t1".
std::string to_string(const Program& program);

/// Throws an `Error` unless the program is valid for a node with so many operands, factors included, and results.
Program parse_program(std::string_view text, int64_t version, size_t operand_count, size_t result_count);

}  // namespace regraft::fuse
