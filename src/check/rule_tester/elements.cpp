#include "check/rule_tester/elements.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace regraft::tester {
namespace {

/// Larger numbers drown the others when they are added, which a rule that reorders rounding may change.
constexpr double kLargestModest = 1000;

enum class Style : uint8_t { kWhole, kHalves, kFine, kPositive, kWide };

double plain_number(Dice& dice, Style style) {
  switch (style) {
    case Style::kWhole: return static_cast<double>(dice.between(-3, 3));
    case Style::kHalves: return static_cast<double>(dice.between(-9, 9)) / 2;
    case Style::kFine: return dice.real(-4, 4);
    case Style::kPositive: return static_cast<double>(dice.between(1, 32)) / 8;
    default: return dice.real(-12, 12);
  }
}

double extreme_number(Dice& dice, DType dtype) {
  const bool is_half = dtype == DType::kF16;
  const double largest = is_half ? 65504 : (dtype == DType::kF64 ? DBL_MAX : 0x1.FEp127);
  const double smallest = is_half ? 0x1p-14 : (dtype == DType::kF64 ? DBL_MIN : FLT_MIN);
  const double epsilon = epsilon_of(dtype);
  return dice.pick({largest, 2 * std::sqrt(largest), smallest, std::sqrt(smallest * epsilon) / 2, 1 / epsilon + 1,
                    2 / epsilon, 0.5 - epsilon / 4, 1 + epsilon, epsilon / 4, 30.0, 120.0, 300.0, 1000.0, 70000.0});
}

double special_number(Dice& dice, const Subject& subject, DType dtype, Range range) {
  const Assumptions& assumes = subject.assumes;
  const double sign = dice.pick({1.0, -1.0});
  const bool may_be_infinite = !assumes.finite && (range == Range::kInput || !assumes.any_rounding);
  const int64_t kind = dice.below(10);
  if (kind < 3 && may_be_infinite) return kind == 0 ? NAN : sign * INFINITY;
  if (kind >= 3 && kind < 6 && !assumes.any_rounding) return sign * extreme_number(dice, dtype);
  if (kind >= 6 && kind < 8 && !subject.numbers.empty()) {
    const double own = dice.among(subject.numbers) * dice.pick({1, 1, 1, -1});
    if (!assumes.any_rounding) return std::isfinite(own) || may_be_infinite ? own : 0;
    if (std::abs(own) <= kLargestModest && std::abs(own) >= 1 / kLargestModest) return own;
  }
  return sign * dice.pick({0.0, 0.0, 1.0});
}

int64_t special_integer(Dice& dice, const Subject& subject, DType dtype) {
  const auto bits = static_cast<unsigned>(bit_width(dtype));
  const uint64_t top = uint64_t{1} << (bits - 1);
  if (!subject.numbers.empty() && dice.percent(25)) {
    return static_cast<int64_t>(std::clamp(dice.among(subject.numbers), -1e9, 1e9)) + dice.between(-1, 1);
  }
  const uint64_t odd = (uint64_t{1} << dice.pick({7U, 8U, 11U, 16U, 24U, 32U, 53U})) + 1;
  return static_cast<int64_t>(dice.pick({top, top - 1, ~uint64_t{0}, uint64_t{0}, odd, dice.bits()}));
}

int64_t plain_integer(Dice& dice, DType dtype, Style style) {
  if (style == Style::kPositive) return dice.between(1, 5);
  if (style != Style::kWhole && bit_width(dtype) <= 16) {
    const int64_t limit = style == Style::kHalves ? 20 : int64_t{1} << (bit_width(dtype) - 1);
    return dice.between(-limit, limit - 1);
  }
  const int64_t limit = style == Style::kWhole ? 3 : 20;
  return dice.between(is_signed_integer(dtype) ? -limit : 0, limit);
}

}  // namespace

Tensor draw_tensor(Dice& dice, const Subject& subject, DType dtype, const Extents& extents, Range range) {
  const Style style = range == Range::kPositive ? Style::kPositive : static_cast<Style>(dice.below(5));
  const bool has_specials = range >= Range::kConstant && dice.percent(range == Range::kInput ? 55 : 25);
  const int64_t special_share = has_specials ? dice.pick({15, 50, 100}) : 0;
  const bool is_uniform = dice.percent(range == Range::kInput ? 4 : 12);
  Tensor tensor = Tensor::allocate(dtype, extents);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const bool is_special = dice.percent(special_share);
    if (is_uniform && i > 0) {
      tensor.set_code(i, tensor.code(0));
    } else if (dtype == DType::kBool) {
      tensor.set_integer(i, dice.below(2));
    } else if (is_float(dtype)) {
      tensor.set_number(i, is_special ? special_number(dice, subject, dtype, range) : plain_number(dice, style));
    } else {
      tensor.set_integer(i, is_special ? special_integer(dice, subject, dtype) : plain_integer(dice, dtype, style));
    }
  }
  return tensor;
}

Tensor integer_tensor(DType dtype, const Extents& extents, const std::vector<int64_t>& integers) {
  Tensor tensor = Tensor::allocate(dtype, extents);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    tensor.set_integer(i, dtype == DType::kI32 ? std::clamp<int64_t>(integers[i], INT32_MIN, INT32_MAX) : integers[i]);
  }
  return tensor;
}

Tensor resized(const Tensor& tensor, const Extents& extents) {
  Tensor result = Tensor::allocate(tensor.dtype(), extents);
  for (int64_t i = 0; i < result.size(); ++i) {
    int64_t rest = i;
    int64_t from = 0;
    int64_t stride = 1;
    for (int64_t back = 1; back <= std::min(tensor.rank(), result.rank()) && tensor.size() > 0; ++back) {
      const int64_t size = extents.end()[-back];
      const int64_t old_size = tensor.extents().end()[-back];
      from += rest % size % old_size * stride;
      rest /= size;
      stride *= old_size;
    }
    result.set_code(i, tensor.size() > 0 ? tensor.code(from) : 0);
  }
  return result;
}

Tensor converted(const Tensor& tensor, DType dtype) {
  Tensor result = Tensor::allocate(dtype, tensor.extents());
  for (int64_t i = 0; i < result.size(); ++i) {
    const double number = tensor.number(i);
    if (is_float(dtype)) {
      result.set_number(i, number);
    } else {
      const int64_t integer = std::abs(number) < 0x1p62 ? static_cast<int64_t>(number) : 0;
      result.set_integer(i, dtype == DType::kBool ? static_cast<int64_t>(integer != 0) : integer);
    }
  }
  return result;
}

Tensor editable(const Tensor& tensor) { return Tensor::copy_of(tensor.dtype(), tensor.extents(), tensor.bytes()); }

int64_t product(const Extents& extents) {
  int64_t count = 1;
  for (const int64_t size : extents) {
    if (__builtin_mul_overflow(count, size, &count)) return INT64_MAX;
  }
  return count;
}

double epsilon_of(DType dtype) {
  if (const Minifloat* format = minifloat_of(dtype)) return std::ldexp(1.0, -format->mantissa_bits);
  return dtype == DType::kF64 ? DBL_EPSILON : FLT_EPSILON;
}

}  // namespace regraft::tester
