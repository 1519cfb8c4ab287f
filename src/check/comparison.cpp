#include "check/comparison.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <random>

#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr double kRoundingSteps = 4;

double epsilon_of(DType dtype) {
  if (dtype == DType::kF32 || dtype == DType::kF64) return dtype == DType::kF32 ? FLT_EPSILON : DBL_EPSILON;
  return bit_width(dtype) == 16 ? std::ldexp(1.0, -minifloat_of(dtype)->mantissa_bits) : 0;
}

/// Complex numbers compare as pairs of floats.
Tensor comparable(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype != DType::kC64 && dtype != DType::kC128) return tensor.loaded();
  return Tensor::copy_of(dtype == DType::kC64 ? DType::kF32 : DType::kF64, {2 * tensor.size()}, tensor.bytes());
}

/// The largest finite magnitude in `wanted`. The fill of a mask, which is the same in `got`, would hide every error.
double scale_of(const Tensor& wanted, const Tensor& got) {
  constexpr double kSmallestFill = 1e4;
  double largest = 0;
  for (int64_t i = 0; i < wanted.size(); ++i) {
    const double number = wanted.number(i);
    const bool is_fill = std::abs(number) >= kSmallestFill && number == got.number(i);
    if (std::isfinite(number) && !is_fill) largest = std::max(largest, std::abs(number));
  }
  return largest;
}

std::string element(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kString) return string_literal(tensor.strings()[index]);
  if (tensor.dtype() == DType::kU64) return std::to_string(tensor.code(index));
  return is_float(tensor.dtype()) ? fmt::format("{:.9g}", tensor.number(index)) : std::to_string(tensor.integer(index));
}

std::optional<std::string> compare_elements(const Tensor& wanted, const Tensor& got, double tolerance,
                                            double& largest_error) {
  if (identical(wanted, got)) return std::nullopt;
  const DType dtype = wanted.dtype();
  const double scale = is_float(dtype) ? scale_of(wanted, got) : 0;
  const double slack = std::max(tolerance, kRoundingSteps * epsilon_of(is_float(dtype) ? dtype : DType::kF64)) * scale;
  const auto agrees = [&](int64_t i) {
    if (dtype == DType::kString) return wanted.strings()[i] == got.strings()[i];
    if (!is_float(dtype)) return wanted.integer(i) == got.integer(i);
    const double a = wanted.number(i);
    const double b = got.number(i);
    if (!std::isfinite(a) || !std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    if (scale > 0) largest_error = std::max(largest_error, std::abs(a - b) / scale);
    return std::abs(a - b) <= slack;
  };
  int64_t count = 0;
  int64_t first = 0;
  for (int64_t i = 0; i < wanted.size(); ++i) {
    if (!agrees(i) && count++ == 0) first = i;
  }
  if (count == 0) return std::nullopt;
  return fmt::format("differs in {} of {} elements; element {} was {} and is {}", count, wanted.size(), first,
                     element(wanted, first), element(got, first));
}

std::string names_of(const NamedTensors& tensors) {
  std::string names;
  for (const auto& entry : tensors) add_item(names, string_literal(entry.first));
  return names;
}

}  // namespace

Comparison compare(const NamedTensors& wanted, const NamedTensors& got, double tolerance, std::string_view noun) {
  if (names_of(wanted) != names_of(got)) {
    return {fmt::format("the outputs were {} and are {}", names_of(wanted), names_of(got))};
  }
  Comparison comparison;
  for (size_t i = 0; i < wanted.size() && !comparison.difference; ++i) {
    const Tensor& a = wanted[i].second;
    const Tensor& b = got[i].second;
    const std::optional<std::string> fault =
        a.type() == b.type() ? compare_elements(comparable(a), comparable(b), tolerance, comparison.largest_error)
                             : fmt::format("was {} and is {}", to_string(a.type()), to_string(b.type()));
    if (fault) comparison.difference = fmt::format("{} '{}' {}", noun, printable(wanted[i].first), *fault);
  }
  return comparison;
}

double largest_difference(const Tensor& first, const Tensor& second) {
  if (identical(first, second)) return 0;
  if (first.extents() != second.extents() || !holds_numbers(first.dtype()) || !holds_numbers(second.dtype()))
    return HUGE_VAL;
  const Tensor a = first.loaded();
  const Tensor b = second.loaded();
  double largest = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    const double x = a.number(i);
    const double y = b.number(i);
    if (x == y || (std::isnan(x) && std::isnan(y))) continue;
    largest = std::max(largest, std::isnan(x - y) ? HUGE_VAL : std::abs(x - y));
  }
  return largest;
}

double distance(const NamedTensors& a, const NamedTensors& b) {
  if (a.size() != b.size()) return HUGE_VAL;
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const Tensor& left = a[i].second;
    const Tensor& right = b[i].second;
    if (left.dtype() != right.dtype() || (!is_float(left.dtype()) && !identical(left, right))) return HUGE_VAL;
    largest = std::max(largest, largest_difference(left, right));
  }
  return largest;
}

double largest_magnitude(const NamedTensors& tensors) {
  double largest = 0;
  for (const auto& entry : tensors) {
    const Tensor tensor = entry.second.loaded();
    if (is_float(tensor.dtype())) largest = std::max(largest, scale_of(tensor, tensor));
  }
  return largest;
}

Tensor nudged(const Tensor& tensor, uint32_t seed) {
  if (!tensor || !is_float(tensor.dtype())) return tensor;
  Tensor result = Tensor::copy_of(tensor.dtype(), tensor.extents(), tensor.loaded().bytes());
  const double step = epsilon_of(tensor.dtype());
  std::mt19937 random(seed);
  for (int64_t i = 0; i < result.size(); ++i)
    result.set_number(i, result.number(i) * (random() % 2 == 0 ? 1 + step : 1 - step));
  return result;
}

bool says_something(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return tensor.size() > 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!std::isnan(tensor.number(i))) return true;
  }
  return false;
}

}  // namespace regraft
