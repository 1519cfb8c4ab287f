#pragma once

#include <string>
#include <vector>

#include "check/interpreter.h"

namespace regraft {

/// Makes seeded inputs for a model. Which sizes and values a model accepts is written nowhere, so it
/// offers recipes to try in turn.
class InputSampler {
 public:
  /// Rounds differ in their sizes and their elements.
  static constexpr int kRounds = 2;

  enum class Elements : uint8_t {
    kVaried,    ///< Floats from -2 to 2 and integers from -3 to 9; but a mask has zeros and ones, and an index is in
                ///< range.
    kWide,      ///< The same, but some floats reach 12, past the bends of the usual activations.
    kBinary,    ///< Floats from -2 to 2, and integers that are 0 or 1.
    kPositive,  ///< Floats from 0.1 to 1, and integers that are 1.
    kZeros,     ///< The same floats, and integers that are 0.
  };

  /// The most telling elements of a round.
  static Elements first_choice(int round) { return round == 0 ? Elements::kVaried : Elements::kWide; }

  struct Recipe {
    std::vector<int64_t> sizes;  ///< One for each free dimension.
    Elements elements;
    bool operator==(const Recipe&) const = default;
  };

  /// Throws an `Error` for an input that is no tensor of known dtype and rank.
  explicit InputSampler(const Model& model);

  /// The most telling first.
  std::vector<Recipe> recipes(int round) const;

  /// The first round leaves out the inputs that have defaults, and later ones change those that are floats.
  NamedTensors make(const Recipe& recipe, int round) const;

 private:
  struct FreeDim {
    std::string label;  ///< Its declared name, or else its axis.
    size_t axis;
  };
  struct Input {
    const Value* value;
    std::vector<size_t> free_dims;  ///< For each size that is no number, its place in `free_dims_`.
  };

  std::vector<std::vector<int64_t>> size_choices(int round) const;

  std::vector<FreeDim> free_dims_;
  std::vector<Input> inputs_;
};

/// Sizes that differ from each other for the first few `index`, and between the rounds.
int64_t small_size(int round, size_t index);

/// Seeded elements that suit the value's name, quantization and uses.
Tensor random_tensor(const Value& value, DType dtype, const Extents& extents, InputSampler::Elements elements,
                     uint64_t seed);

}  // namespace regraft
