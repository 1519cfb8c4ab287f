#pragma once

#include <memory>

#include "check/rule_tester/elements.h"
#include "ir/graph.h"

namespace regraft::tester {

using Integers = std::vector<int64_t>;

/// What the models of a dialect are usually like.
struct Customs {
  std::string_view dialect;
  std::string_view shape_op;
  DType index_dtype;
  int64_t oldest_opset;
  int64_t newest_opset;

  /// Its types carry quantization.
  bool quantizes;
};

const Customs& customs_of(const Dialect& dialect);

/// The choices that the parts of one graph share. Conditions mostly ask for coincidences, such as equal sizes or
/// axes, so each graph draws from few of them.
class Theme {
 public:
  Theme(Dice& source, const Subject& tested, bool is_small);

  Dice& dice;
  const Subject& subject;
  const Customs& customs;
  DType dtype;

  int64_t size() { return dice.among(sizes_); }
  int64_t positive_size() { return std::max<int64_t>(size(), 1); }
  Extents shape(int64_t rank);
  Extents shape();

  /// One that broadcasts with `other`, and now and then enlarges it.
  Extents broadcasting(const Extents& other);

  /// Another with as many elements.
  Extents regrouped(const Extents& other);

  /// Counted from the front; `spelled` may count them from the back.
  int64_t axis(int64_t rank);
  Integers axes(int64_t rank);
  int64_t spelled(int64_t axis, int64_t rank) { return dice.percent(25) ? axis - rank : axis; }
  Integers spelled(Integers axes, int64_t rank);
  Integers permutation(int64_t rank);

  DType any_dtype();
  DType quantized_dtype();
  std::shared_ptr<const Quantization> quantization(DType stored);

 private:
  Extents sizes_;
  int64_t highest_rank_;
  int64_t favourite_axis_;
  uint64_t favourite_axes_;
  Integers last_permutation_;
  DType stored_;
  std::shared_ptr<const Quantization> favourite_quantization_;
};

int64_t draw_opset(Dice& dice, const Dialect& dialect);
std::shared_ptr<const Quantization> draw_quantization(Dice& dice, DType stored);
std::shared_ptr<const Quantization> single_quantization(double scale, int64_t zero_point);

/// Whether a dialect that quantizes keeps reals in it.
inline bool stores_reals(DType dtype) { return dtype == DType::kI8 || dtype == DType::kU8 || dtype == DType::kI16; }

/// Whether `word` is one of `words`, which have spaces between them.
bool is_among(std::string_view word, std::string_view words);

/// The same for an operator's name. One without its dialect in front stands for that operator in any dialect.
inline bool is_named(const Op& op, std::string_view names) {
  return is_among(op.name, names) ||
         (names.find('.') != std::string_view::npos && is_among(op.qualified_name(), names));
}

}  // namespace regraft::tester
