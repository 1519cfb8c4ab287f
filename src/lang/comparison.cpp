#include "lang/comparison.h"

#include <cmath>

namespace regraft {
namespace {

using Real = Term::Real;

bool is_number(const Term& term) {
  return term.get<Term::Integer>() != nullptr || term.get<Real>() != nullptr || term.get<bool>() != nullptr;
}

double rounded(double value, DType dtype) {
  if (dtype == DType::kF32) return static_cast<float>(value);
  const Minifloat* format = minifloat_of(dtype);
  return format != nullptr ? format->decode(format->encode(value)) : value;
}

/// Both numbers as reals, a literal rounded to the dtype in which the other is stored.
std::optional<std::pair<double, double>> as_reals(const Term& a, const Term& b) {
  const auto real = [](const Term& term) -> std::optional<Real> {
    if (const Real* stored = term.get<Real>()) return *stored;
    const auto integer = term.to_integer();
    return integer ? std::optional(Real{static_cast<double>(*integer)}) : std::nullopt;
  };
  const auto x = real(a);
  const auto y = real(b);
  if (!x || !y) return std::nullopt;
  return std::pair(x->dtype == DType::kUnknown ? rounded(x->value, y->dtype) : x->value,
                   y->dtype == DType::kUnknown ? rounded(y->value, x->dtype) : y->value);
}

/// Whether `value` has elements and `test` holds for each. It stops at the first that fails.
Answer every_element(const Value& value, FunctionRef<Answer(const Term&)> test) {
  if (!value.constant && !value.elements) return Answer::kUnknown;
  const int64_t size = value.constant ? value.constant.size() : std::ssize(*value.elements);
  const int64_t distinct = value.constant && value.constant.is_splat() ? 1 : size;
  Answer result = answer(size > 0);
  for (int64_t i = 0; i < distinct && result != Answer::kNo; ++i) {
    result = both(result, test(value.constant ? Term::element_of(value.constant, i) : Term((*value.elements)[i])));
  }
  return result;
}

Answer equal_numbers(const Term& a, const Term& b) {
  if (a.get<Real>() != nullptr || b.get<Real>() != nullptr) {
    const auto reals = as_reals(a, b);
    return reals ? answer(reals->first == reals->second) : Answer::kUnknown;
  }
  const auto rank_of = [](const Term& term) {
    return term.get<Term::Integer>() != nullptr ? term.get<Term::Integer>()->rank : 0;
  };
  const int64_t rank = std::max(rank_of(a), rank_of(b));
  return rank == 0 ? equal(a.to_dim(), b.to_dim()) : equal(as_axes(a, rank).to_dim(), as_axes(b, rank).to_dim());
}

Answer equal_lists(const Term& a, const Term& b) {
  if (a.is_unknown() || b.is_unknown()) return Answer::kUnknown;
  const auto& left = *a.get<Term::List>();
  const auto& right = *b.get<Term::List>();
  Answer result = answer(left.size() == right.size());
  for (size_t i = 0; i < left.size() && result != Answer::kNo; ++i) result = both(result, equal(left[i], right[i]));
  return result;
}

Answer equal_values(Value& a, Value& b) {
  if (&a == &b) return Answer::kYes;
  if (a.constant && b.constant) return answer(a.type == b.type && identical(a.constant, b.constant));
  const Answer types = equal(a.type, b.type);
  return types == Answer::kNo ? types : both(types, equal_lists(Term(&a).to_list(), Term(&b).to_list()));
}

Answer equal_attributes(const Term::Attributes& a, const Term::Attributes& b) {
  if (a.size() != b.size()) return Answer::kUnknown;
  for (const Attribute& left : a) {
    bool found = false;
    for (const Attribute& right : b) found |= left.name == right.name && identical(left.value, right.value);
    if (!found) return Answer::kUnknown;
  }
  return Answer::kYes;
}

}  // namespace

Answer equal(const Term& a, const Term& b) {
  if (is_number(a) && is_number(b)) return equal_numbers(a, b);
  if (a.is_unknown() || b.is_unknown()) return Answer::kUnknown;
  if (a.is_none() || b.is_none()) return answer(a.is_none() == b.is_none());
  if (a.value() != nullptr && b.value() != nullptr) return equal_values(*a.value(), *b.value());
  if (b.value() != nullptr) return equal(b, a);
  if (a.get<Term::List>() != nullptr || b.get<Term::List>() != nullptr) {
    return is_number(a) || is_number(b) ? Answer::kNo : equal_lists(a.to_list(), b.to_list());
  }
  if (a.value() != nullptr && b.get<DType>() == nullptr) {
    return every_element(*a.value(), [&b](const Term& element) { return equal(element, b); });
  }
  if (a.get<std::string>() != nullptr && b.get<std::string>() != nullptr)
    return answer(a.require_string() == b.require_string());
  if (a.get<const Op*>() != nullptr && b.get<const Op*>() != nullptr)
    return answer(*a.get<const Op*>() == *b.get<const Op*>());
  if (a.get<Term::Attributes>() != nullptr && b.get<Term::Attributes>() != nullptr) {
    return equal_attributes(*a.get<Term::Attributes>(), *b.get<Term::Attributes>());
  }
  // What is left are the spellings of a dtype, and mistakes, which the conversion reports.
  const DType left = a.to_dtype();
  const DType right = b.to_dtype();
  return left == DType::kUnknown || right == DType::kUnknown ? Answer::kUnknown : answer(left == right);
}

Answer less(const Term& a, const Term& b, bool or_equal) {
  if (a.value() != nullptr)
    return every_element(*a.value(), [&](const Term& element) { return less(element, b, or_equal); });
  if (b.value() != nullptr)
    return every_element(*b.value(), [&](const Term& element) { return less(a, element, or_equal); });
  if (a.get<Real>() == nullptr && b.get<Real>() == nullptr) {
    return or_equal ? less_equal(a.to_dim(), b.to_dim()) : less(a.to_dim(), b.to_dim());
  }
  const auto reals = as_reals(a, b);
  if (!reals) return Answer::kUnknown;
  return answer(or_equal ? reals->first <= reals->second : reals->first < reals->second);
}

bool approximately(const Term& term, double number) {
  if (term.value() != nullptr) {
    return every_element(*term.value(), [number](const Term& element) {
             return answer(approximately(element, number));
           }) == Answer::kYes;
  }
  const auto reals = is_number(term) ? as_reals(term, Real{number}) : std::nullopt;
  return reals &&
         (reals->first == reals->second || std::fabs(reals->first - number) <= kRelativeTolerance * std::fabs(number));
}

}  // namespace regraft
