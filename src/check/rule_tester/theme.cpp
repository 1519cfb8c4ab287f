#include "check/rule_tester/theme.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace regraft::tester {
namespace {

using enum DType;

/// The last is for any other dialect.
constexpr Customs kCustoms[] = {
    {"onnx", "Shape", kI64, 7, 29, false},
    {"tf", "Shape", kI32, 0, 0, false},
    {"tfl", "SHAPE", kI32, 0, 0, true},
};

constexpr DType kDTypes[] = {kF32, kF32, kF16, kF16, kF64, kF64, kBF16, kI32, kI32,
                             kI64, kI64, kI8,  kU8,  kI16, kU16, kU32,  kU64, kBool};
constexpr DType kLiteDTypes[] = {kF32, kF32, kI32, kI32, kI64, kBool};
constexpr double kLargestOwnSize = 64;

}  // namespace

const Customs& customs_of(const Dialect& dialect) {
  return *std::ranges::find(std::begin(kCustoms), std::end(kCustoms) - 1, dialect.name(), &Customs::dialect);
}

Theme::Theme(Dice& source, const Subject& tested, bool is_small)
    : dice(source),
      subject(tested),
      customs(customs_of(*tested.dialect)),
      dtype(kF32),
      highest_rank_(is_small ? 3 : 5),
      favourite_axis_(dice.between(-2, 3)),
      favourite_axes_(dice.bits()),
      stored_(dice.pick({kI8, kI8, kI8, kI8, kI8, kU8, kU8, kI16})) {
  for (int64_t count = dice.between(1, 4); count > 0; --count) {
    sizes_.push_back(is_small ? dice.between(1, 3) : dice.pick({1, 2, 2, 3, 3, 4, 4, 5, 6}));
  }
  if (dice.percent(20)) sizes_.push_back(1);
  if (dice.percent(6)) sizes_.push_back(0);
  if (!subject.numbers.empty() && dice.percent(10)) {
    const double own = dice.among(subject.numbers);
    if (own >= 2 && own <= kLargestOwnSize) sizes_.push_back(static_cast<int64_t>(own) + dice.between(-1, 1));
  }
  if (customs.quantizes && dice.percent(45)) {
    dtype = stored_;
  } else if (dice.percent(is_small ? 25 : 55)) {
    dtype = any_dtype();
  }
}

Extents Theme::shape(int64_t rank) {
  Extents extents(rank);
  std::ranges::generate(extents, [this] { return size(); });
  return extents;
}

Extents Theme::shape() {
  return shape(std::min<int64_t>(highest_rank_, dice.pick({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5})));
}

Extents Theme::broadcasting(const Extents& other) {
  const int64_t rank = std::ssize(other);
  const int64_t kind = dice.below(100);
  if (kind < 25) return other;
  if (kind < 48) return {};
  if (kind < 56) return Extents(dice.between(1, rank + 1), 1);
  Extents extents = other;
  if (kind < 80 && rank > 0) {
    const int64_t kept = dice.pick({rank - 1, std::min<int64_t>(1, rank - 1), dice.below(rank)});
    for (int64_t i = 0; i < rank; ++i) extents[i] = i == kept ? other[i] : 1;
    extents.erase(extents.begin(), extents.begin() + dice.pick({kept, dice.below(kept + 1)}));
  } else if (kind < 92) {
    for (int64_t& each : extents) each = dice.percent(40) ? 1 : each;
    extents.erase(extents.begin(), extents.begin() + dice.below(rank));
  } else {
    for (int64_t& each : extents) each = each == 1 ? size() : dice.pick({each, int64_t{1}});
    if (dice.percent(50)) extents.insert(extents.begin(), size());
  }
  return extents;
}

Extents Theme::regrouped(const Extents& other) {
  Extents extents = other;
  for (int64_t edits = dice.pick({0, 1, 1, 1, 1, 2, 2, 3}); edits > 0; --edits) {
    const int64_t kind = extents.empty() ? 0 : dice.below(6);
    const auto place = extents.begin() + dice.below(std::ssize(extents));
    if (kind == 0) {
      extents.insert(extents.begin() + dice.below(std::ssize(extents) + 1), 1);
    } else if (kind == 1) {
      std::swap(*place, extents[dice.below(std::ssize(extents))]);
    } else if (kind <= 3 && *place > 3 && *place % 2 == 0) {
      *place /= 2;
      extents.insert(place + dice.below(2), 2);
    } else if (place != extents.begin()) {
      place[-1] *= *place;
      extents.erase(place);
    } else if (*place == 1) {
      extents.erase(place);
    }
  }
  return extents;
}

int64_t Theme::axis(int64_t rank) {
  return rank > 0 && dice.percent(60) ? (favourite_axis_ + 2 * rank) % rank : dice.below(rank);
}

Integers Theme::axes(int64_t rank) {
  const uint64_t mask = dice.percent(65) ? favourite_axes_ : dice.bits();
  Integers chosen;
  for (int64_t i = 0; i < rank; ++i) {
    if ((mask >> static_cast<unsigned>(i % 32) & 1U) != 0 && mask >> 63U != 0) chosen.push_back(i);
  }
  if (chosen.empty() && rank > 0) chosen.push_back((mask >> 62U & 1U) != 0 ? rank - 1 : axis(rank));
  return chosen;
}

Integers Theme::spelled(Integers axes, int64_t rank) {
  for (int64_t& each : axes) each = spelled(each, rank);
  if (dice.percent(20)) dice.shuffle(axes);
  return axes;
}

Integers Theme::permutation(int64_t rank) {
  Integers order(rank);
  std::iota(order.begin(), order.end(), 0);
  const int64_t kind = dice.below(100);
  if (kind < 25 && last_permutation_.size() == order.size()) {
    for (int64_t i = 0; i < rank; ++i) order[last_permutation_[i]] = i;
  } else if (kind < 40 && rank >= 2) {
    std::swap(order[rank - 1], order[rank - 2]);
  } else {
    dice.shuffle(order);
  }
  return last_permutation_ = order;
}

DType Theme::any_dtype() {
  if (!subject.dtypes.empty() && dice.percent(45)) return dice.among(subject.dtypes);
  return customs.quantizes ? dice.among(kLiteDTypes) : dice.among(kDTypes);
}

DType Theme::quantized_dtype() { return dice.percent(90) ? stored_ : dice.pick({kI8, kU8, kI16}); }

std::shared_ptr<const Quantization> Theme::quantization(DType stored) {
  if (stored != stored_ || dice.percent(50)) return draw_quantization(dice, stored);
  if (!favourite_quantization_) favourite_quantization_ = draw_quantization(dice, stored);
  return favourite_quantization_;
}

int64_t draw_opset(Dice& dice, const Dialect& dialect) {
  const Customs& customs = customs_of(dialect);
  if (customs.newest_opset == 0 || dice.percent(45)) return dialect.default_version();
  return dice.between(customs.oldest_opset, customs.newest_opset);
}

std::shared_ptr<const Quantization> draw_quantization(Dice& dice, DType stored) {
  const double scale =
      dice.percent(35) ? std::ldexp(1.0, static_cast<int>(dice.between(-7, -2))) : dice.real(0.01, 0.2);
  if (bit_width(stored) > 8) return single_quantization(scale / 256, 0);
  const int64_t zero_point = dice.pick<int64_t>({0, -128, dice.between(-20, 20), dice.between(-128, 127)});
  return single_quantization(scale, zero_point + (stored == kU8 ? 128 : 0));
}

std::shared_ptr<const Quantization> single_quantization(double scale, int64_t zero_point) {
  return std::make_shared<const Quantization>(Quantization{{static_cast<float>(scale)}, {zero_point}});
}

bool is_among(std::string_view word, std::string_view words) {
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

}  // namespace regraft::tester
