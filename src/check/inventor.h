#pragma once

#include <map>
#include <optional>
#include <string>

#include "check/sample_inputs.h"

namespace regraft {

/// How to fill in what a value's type leaves open.
struct Guess {
  int round = 0;
  InputSampler::Elements elements = InputSampler::Elements::kVaried;

  /// Of each symbol; with 0, they are small and differ.
  int64_t size = 0;

  /// For values that have no rank or dtype, not even a declared one. Without these, such values are not made up.
  std::optional<size_t> rank = std::nullopt;
  DType dtype = DType::kUnknown;

  /// Unless `extent` is 0, a symbol on this axis takes that size. A negative axis counts from the end.
  int64_t axis = 0;
  int64_t extent = 0;
};

/// Makes up seeded data for any value of a graph. The data agrees with all that is inferred of the value and of
/// those before it, since a rewrite may rely on that.
class Inventor {
 public:
  explicit Inventor(Guess guess) : guess_(guess) {}

  /// Learns the sizes of symbols from the data of a value. False if it contradicts what is known.
  bool learn(const Value& value, const Tensor& tensor);

  /// Null if too little is known of the value, or it would be very large.
  Tensor invent(const Value& value);

 private:
  bool learn(Dim dim, int64_t size);
  int64_t free_size(std::optional<int64_t> axis, int64_t rank);

  /// Gives sizes to the symbols that have none yet.
  Dim resolve(Dim dim, std::optional<int64_t> axis, int64_t rank);

  Guess guess_;
  std::map<std::string, int64_t> sizes_;
  size_t free_sizes_ = 0;
};

}  // namespace regraft
