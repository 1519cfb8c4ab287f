#pragma once

#include <array>
#include <span>
#include <string_view>

#include "kernels/gemm.h"

namespace regraft::kernels {

/// Rows of `kTileColumns` elements. With a stride of 0, one row stands for all.
struct TileView {
  float* data;
  int64_t stride;
};

inline constexpr size_t kMostTileOperands = 3;

/// Indices of views. The result may be one of the operands. Those that an operator does not have must be readable.
struct ViewChoice {
  size_t result;
  std::array<size_t, kMostTileOperands> operands;
};

/// A multiple of each target's vector.
inline constexpr int64_t kColumnUnit = 16;

/// It may compute the columns up to the next multiple of `kColumnUnit`.
using TileKernel = void (*)(const TileView* views, const ViewChoice& choice, int64_t rows, int64_t columns);

/// An element-wise operator that an epilogue may hold. All values are floats: a boolean is 0 or 1, and a cast
/// gives the float of its result.
struct TileOperator {
  /// How an epilogue program spells it. Stored models rely on this.
  std::string_view name;
  TileKernel compute;
  size_t operand_count;

  /// Float attributes of the ONNX operator, which follow the operands.
  std::array<std::string_view, 2> parameters = {};

  /// For one form of an ONNX operator: that operator, and the attribute and value that choose the form.
  std::string_view form_of = {};
  std::string_view attribute = {};
  std::string_view value = {};

  std::string_view onnx_name() const { return form_of.empty() ? name : form_of; }
  size_t argument_count() const { return operand_count + !parameters[0].empty() + !parameters[1].empty(); }
};

/// The one table of what can be fused, with the kernels of the active target.
std::span<const TileOperator> tile_operators();

/// Null if there is none of this name.
const TileOperator* find_tile_operator(std::string_view name);

/// Operators that cost less than their loads and stores.
inline constexpr std::array<std::string_view, 6> kPairedNames = {"Add", "Mul", "Sub", "Div", "Max", "Min"};

/// One pass for `second` with the result of `first` as its operand at `place`, and the same rounding. It takes the two
/// operands of `first` and the other of `second`, and has no name. Null if there is none.
const TileOperator* find_tile_pair(const TileOperator& first, const TileOperator& second, size_t place);

}  // namespace regraft::kernels
