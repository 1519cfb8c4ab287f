#include "check/rule_tester/draft.h"

#include <algorithm>

namespace regraft::tester {
namespace {

struct Choices {
  std::string_view attribute;

  /// Empty for any.
  std::string_view operators;
  std::string_view values;
};

constexpr Choices kChoices[] = {
    {"approximate", "", "none tanh"},
    {"auto_pad", "", "NOTSET NOTSET VALID SAME_UPPER SAME_LOWER"},
    {"coordinate_transformation_mode", "", "half_pixel pytorch_half_pixel align_corners asymmetric"},
    {"direction", "BitShift", "LEFT RIGHT"},
    {"fused_activation_function", "", "NONE RELU RELU6 RELU_N1_TO_1"},
    {"mode", "Pad", "constant constant reflect edge wrap"},
    {"mode", "MirrorPad MIRROR_PAD", "REFLECT SYMMETRIC"},
    {"mode", "Resize", "nearest linear"},
    {"mode", "DepthToSpace", "DCR CRD"},
    {"nearest_mode", "", "round_prefer_floor round_prefer_ceil floor ceil"},
    {"padding", "", "SAME VALID"},
    {"reduction", "ScatterElements ScatterND", "none add mul"},
};

constexpr std::string_view kFlags =
    "adj_x adj_y align_corners allowzero approximate ceil_mode count_include_pad detect_negative detect_positive "
    "exclusive fmod half_pixel_centers keep_dims keepdims largest linear_before_reset narrow_range "
    "noop_with_empty_axes pot_scale_int16 reverse select_last_index upper";

std::string any_word(Dice& dice, std::string_view words) {
  for (int64_t skipped = dice.below(std::ranges::count(words, ' ') + 1); skipped > 0; --skipped) {
    words.remove_prefix(words.find(' ') + 1);
  }
  return std::string(words.substr(0, words.find(' ')));
}

double any_real(Theme& theme, std::string_view name) {
  Dice& dice = theme.dice;
  if (name == "epsilon") return dice.pick({1e-5, 1e-3, 0.25, 1.0});
  const bool takes_own = !theme.subject.numbers.empty() && dice.percent(25);
  return takes_own ? std::clamp(dice.among(theme.subject.numbers), -100.0, 100.0)
                   : dice.pick({0.0, 1.0, 0.5, 2.0, 0.1, 0.25, 1.5, -0.5});
}

}  // namespace

Extents Draft::data(size_t index, const Extents& shape, Range range) {
  Wish wanted{wish.dtype, shape, {}, wish.quantization, range};
  if (first_data_ != nullptr && first_data_->type.dtype != DType::kUnknown) {
    wanted.dtype = first_data_->type.dtype;
    wanted.quantization = first_data_->type.quantization;
  }
  if (!shares_quantization) wanted.quantization = nullptr;
  Extents actual = operand(index, wanted);
  if (first_data_ == nullptr && index < operand_count()) first_data_ = operands()[index];
  return actual;
}

Extents Draft::shape_of_rank(int64_t lowest_rank, int64_t highest_rank) {
  const int64_t rank = std::ssize(wish.shape);
  return rank >= lowest_rank && rank <= highest_rank
             ? wish.shape
             : theme.shape(dice.between(lowest_rank, std::min(highest_rank, lowest_rank + 2)));
}

Integers Draft::integers(size_t index, const Integers& items, const Extents& shape) {
  const DType dtype = customs_of(*op.dialect).index_dtype;
  operand(index, {dtype, shape, integer_tensor(dtype, shape, items)});
  const Value* made = index < operand_count() ? operands()[index] : nullptr;
  const std::optional<Integers> actual = made != nullptr ? made->integers() : std::nullopt;
  return actual && actual->size() == items.size() ? *actual : items;
}

void Draft::reals(size_t index, DType dtype, const std::vector<double>& items, const Extents& shape) {
  operand(index, {dtype, shape, converted(resized(Tensor::of({std::ssize(items)}, items), shape), dtype)});
}

std::optional<AttributeValue> propose_attribute(Theme& theme, const Op& op, const AttributeSpec& spec, int64_t rank) {
  Dice& dice = theme.dice;
  const std::string_view name = spec.name;
  switch (spec.kind) {
    case AttributeKind::kString:
      for (const Choices& choices : kChoices) {
        if (choices.attribute == name && (choices.operators.empty() || is_among(op.name, choices.operators))) {
          return any_word(dice, choices.values);
        }
      }
      return std::nullopt;
    case AttributeKind::kInt:
      if (name == "axis") return theme.spelled(theme.axis(rank), rank);
      if (name == "start" || name == "end") return dice.between(-rank - 1, rank + 1);
      if (name == "num_bits") return dice.between(2, 8);
      if (is_among(name, "p size radius depth_radius")) return dice.between(1, 2);
      if (is_among(name, kFlags)) return dice.below(2);
      return spec.required ? std::optional<AttributeValue>(dice.between(1, 3)) : std::nullopt;
    case AttributeKind::kInts:
      return spec.is_axis ? std::optional<AttributeValue>(theme.spelled(theme.axes(rank), rank)) : std::nullopt;
    case AttributeKind::kFloat:
      if (name == "seed") return std::nullopt;
      return double{static_cast<float>(any_real(theme, name))};
    case AttributeKind::kType:
      if (!is_among(name, "out_type output_type index_type")) return std::nullopt;
      return Type::tensor(dice.pick({DType::kI32, DType::kI64}));
    default: return std::nullopt;
  }
}

}  // namespace regraft::tester
