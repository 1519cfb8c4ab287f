#include "dialects/common/conform.h"

#include <algorithm>

namespace regraft {
namespace {

double rounded(double number) { return static_cast<float>(number); }

}  // namespace

bool conform(AttributeValue& value, AttributeKind kind) {
  if (const auto* number = std::get_if<int64_t>(&value); number != nullptr && kind == AttributeKind::kFloat) {
    value = static_cast<double>(*number);
  } else if (const auto* ints = std::get_if<std::vector<int64_t>>(&value)) {
    if (kind == AttributeKind::kFloats) {
      value = std::vector<double>(ints->begin(), ints->end());
    } else if (kind == AttributeKind::kStrings && ints->empty()) {
      value = std::vector<std::string>();
    }
  }
  if (auto* number = std::get_if<double>(&value)) *number = rounded(*number);
  if (auto* numbers = std::get_if<std::vector<double>>(&value)) {
    std::ranges::transform(*numbers, numbers->begin(), rounded);
  }
  return kind_of(value) == kind;
}

}  // namespace regraft
