#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace regraft {

/// Computes the results of inferred nodes that depend on constants alone, and keeps account of how
/// much the model's constants have grown.
class Folder {
 public:
  static constexpr uint64_t kDefaultLimit = uint64_t{1} << 20U;

  /// What makes a fold fail. Each level includes those before it.
  enum class Care : uint8_t { kJustEvaluate, kQuantization, kOverflow, kOverflowAndUnderflow };

  enum class Outcome : uint8_t {
    kFolded,
    kNotConstant,  ///< Also what must stay: random, quantizing and unknown operators.
    kTooLarge,
    kNotEvaluated,
    kOutOfRange,
  };

  struct Result {
    Outcome outcome = Outcome::kNotConstant;

    /// One for each result of the node; null for an omitted one.
    std::vector<Tensor> tensors;
  };

  /// One fold may add `limit` bytes, and all together that much and a quarter of `model_size`.
  Folder(uint64_t limit, uint64_t model_size);

  /// For a node of the graph. Its result may be as large as the operands that go with it, plus the limit.
  Result fold(const Node& node) const;

  /// For a node that a rule builds; the growth is judged once the whole replacement is known.
  Result fold_detached(const Node& node, Care care) const;

  bool can_grow(uint64_t added, uint64_t freed) const;
  void record_added(const Tensor& tensor) { growth_ += static_cast<int64_t>(tensor.byte_size()); }
  void record_removed(const Tensor& tensor) { growth_ -= static_cast<int64_t>(tensor.byte_size()); }

 private:
  uint64_t limit_;
  int64_t total_limit_;
  int64_t growth_ = 0;
};

}  // namespace regraft
