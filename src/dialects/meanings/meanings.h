#pragma once

#include <string_view>
#include <vector>

#include "dialects/common/semantics.h"
#include "dialects/meanings/composer.h"
#include "support/text_map.h"

// What the operators of TensorFlow and TFLite mean. Most are the same in both, down to their attributes.

namespace regraft::meanings {

/// What a TFLite operator does with a quantized operand.
enum class OnCodes : uint8_t {
  kComputes,    ///< It needs a kernel for quantized tensors.
  kKeepsScale,  ///< The same, and the result has the operand's quantization.
  kMoves,       ///< It picks stored integers, so the result has the operand's quantization.
  kIgnores,     ///< It takes the stored integers as they are.
};

struct Meaning {
  /// Its names in the two dialects. Each may be empty, or be several with spaces between them.
  std::string_view tf;
  std::string_view tfl;

  /// Null for what is `onnx` of the same operands.
  void (*steps)(Composer&) = nullptr;
  uint16_t traits = 0;
  OnCodes on_codes = OnCodes::kComputes;

  /// The operand whose dtype and quantization the result follows.
  uint8_t data = 0;
  bool can_evaluate = true;
  std::string_view onnx = {};

  void compose(Composer& call) const;
};

using Meanings = std::vector<Meaning>;

/// For an operator that has inference alone.
inline Meaning inferred(std::string_view tf, std::string_view tfl, void (*steps)(Composer&)) {
  return {.tf = tf, .tfl = tfl, .steps = steps, .on_codes = OnCodes::kIgnores, .can_evaluate = false};
}

/// The shared meanings that one dialect has names for, and its own.
class Glossary {
 public:
  Glossary(std::string_view Meaning::*dialect, std::initializer_list<Meanings> own);

  /// For all names. The two functions look a node's meaning up here.
  std::vector<Semantics> semantics(void (*infer)(Inference&), void (*evaluate)(Evaluation&)) const;

  /// The dialect must have a meaning for `name`.
  const Meaning& operator[](std::string_view name) const { return *meanings_.find(name); }

 private:
  std::vector<std::string_view> names_;
  TextMap<Meaning> meanings_;
};

// Each is defined in the file of its name.
Meanings chance_meanings();
Meanings elementwise_meanings();
Meanings indexing_meanings();
Meanings layout_meanings();
Meanings network_meanings();
Meanings reduction_meanings();
Meanings shape_meanings();
Meanings signal_meanings();
Meanings slicing_meanings();
Meanings sparse_meanings();

/// One of TFLite's fused activations, by its name.
Facts activated(const Composer& call, const Facts& x, std::string_view activation);

/// `x` plus a vector along `axis`, which counts from the end if it is negative.
Facts biased(const Composer& call, const Facts& x, const Facts& bias, int64_t axis);

/// `x` under the shape that `target` lists, where -1 stands for the rest.
Facts reshaped_to(const Composer& call, const Facts& x, const Facts& target);

}  // namespace regraft::meanings
