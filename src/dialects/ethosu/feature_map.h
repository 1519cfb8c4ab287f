#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "ir/inference.h"
#include "kernels/fixed_functions.h"

// What all primitives share. The readers throw an `Error` for what the hardware cannot do.

namespace regraft::ethosu {

inline constexpr int64_t kLargestSize = 65536;

/// The types of a primitive's operands; an omitted one is unknown.
using OperandTypes = std::vector<Type>;
OperandTypes operand_types(const Inference& call);
OperandTypes operand_types(const Evaluation& call);

/// The string attribute, which must be one of `allowed`.
std::string choice(const Call& call, std::string_view name, std::initializer_list<std::string_view> allowed);

/// The list attribute, which must have `count` numbers from `least` to `most`.
std::vector<int64_t> bounded_list(const Call& call, std::string_view name, size_t count, int64_t least, int64_t most);

void require_dtype(std::string_view what, DType dtype, std::initializer_list<DType> allowed);

/// `scale`, whose multiplier and shift must fit their registers.
kernels::FixedScale checked(kernels::FixedScale scale);

/// The attribute `rescale`, if it is given.
std::optional<kernels::FixedScale> explicit_rescale(const Call& call);

/// An array of batch 1 as the hardware addresses it.
struct FeatureMap {
  int64_t height = 1;
  int64_t width = 1;
  int64_t channels = 1;

  /// NHCWB16, which stores [1, height, channels / 16, width, 16], and else NHWC.
  bool is_blocked = false;
  DType dtype = DType::kUnknown;
  float scale = 1;
  int64_t zero_point = 0;

  /// From the attributes that start with `role`, such as "ifm2". A blocked shape does not tell the number of
  /// channels; `channels` is 0 if nothing else does.
  static FeatureMap input(const Call& call, const std::string& role, const Type& type, int64_t channels);

  int64_t size() const { return height * width * channels; }
  Extents extents() const;

  /// Where an element is stored.
  int64_t offset(int64_t y, int64_t x, int64_t channel) const;

  /// The elements less the zero point, in NHWC order.
  std::vector<int32_t> load(const Tensor& tensor) const;
};

/// The end of every primitive: it scales a result, adds the zero point, saturates and applies the activation.
class OutputStage {
 public:
  /// `like` has the sizes of the result, and its dtype unless `ofm_dtype` gives another.
  OutputStage(const Call& call, const FeatureMap& like, const Type& lut);

  const FeatureMap& ofm() const { return ofm_; }
  kernels::Rounding rounding() const { return rounding_; }
  Type type() const;

  int64_t scaled(int64_t value, kernels::FixedScale scale) const { return kernels::rescale(value, scale, rounding_); }

  /// Sets the node's result from scaled values in NHWC order.
  void store(Evaluation& call, std::span<const int64_t> values) const;

 private:
  void read_activation(const Call& call, const Type& lut);

  FeatureMap ofm_;
  kernels::Rounding rounding_;
  bool has_table_ = false;
  std::optional<kernels::Sigmoid16> curve_;
  int64_t lowest_ = 0;
  int64_t highest_ = 0;
};

}  // namespace regraft::ethosu
