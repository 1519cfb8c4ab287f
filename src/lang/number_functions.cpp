#include <cmath>

#include "lang/comparison.h"
#include "lang/functions.h"

namespace regraft {
namespace {

using Real = Term::Real;
using Context = FunctionContext;

/// Integers stay integers, and symbolic, unless `on_integers` is null.
Term arithmetic(const Term& a, const Term& b, Dim (*on_integers)(Dim, Dim), double (*on_reals)(double, double)) {
  const Term x = a.to_number();
  const Term y = b.to_number();
  if (on_integers != nullptr && x.is_integral() && y.is_integral()) return on_integers(x.to_dim(), y.to_dim());
  const auto left = x.to_real();
  const auto right = y.to_real();
  return left && right ? Term(Real{on_reals(*left, *right)}) : Term(Term::Unknown{});
}

Term add(const Term& a, const Term& b) {
  return arithmetic(a, b, operator+, [](double x, double y) { return x + y; });
}
Term multiply(const Term& a, const Term& b) {
  return arithmetic(a, b, operator*, [](double x, double y) { return x * y; });
}
Term negate(const Term& a) { return multiply(a, Dim(-1)); }

/// A NaN wins, as it does in a graph.
Term least(const Term& a, const Term& b) {
  return arithmetic(a, b, min, [](double x, double y) { return x < y || std::isnan(x) ? x : y; });
}
Term most(const Term& a, const Term& b) {
  return arithmetic(a, b, max, [](double x, double y) { return x > y || std::isnan(x) ? x : y; });
}

/// Over the arguments, or over the items of the only one.
Term reduce(Arguments arguments, Term (*combine)(const Term&, const Term&), const Term& if_empty) {
  Term list = arguments.size() == 1 ? arguments[0].to_list() : Term();
  if (list.is_unknown()) return list;
  if (!list.is_none()) arguments = *list.get<Term::List>();
  Term result = arguments.empty() ? if_empty : arguments[0].to_number();
  for (size_t i = 1; i < arguments.size(); ++i) result = combine(result, arguments[i]);
  return result;
}

Term on_real(const Term& argument, double (*function)(double)) {
  const auto real = argument.to_real();
  return real ? Term(Real{function(*real)}) : Term(Term::Unknown{});
}

bool is_static(const Term& term) {
  if (const auto* list = term.get<Term::List>()) {
    for (const Term& item : *list) {
      if (!is_static(item)) return false;
    }
    return true;
  }
  if (term.value() != nullptr) return term.value()->constant || is_static(term.to_list());
  return term.get<Real>() != nullptr || term.to_dim().is_static();
}

constexpr size_t kMany = 1000;

constexpr BuiltinFunction kFunctions[] = {
    {"+", 2, 2, [](Arguments a, Context&) { return add(a[0], a[1]); }},
    {"-", 1, 2,
     [](Arguments a, Context&) {
       return a.size() == 1 ? negate(a[0])
                            : arithmetic(a[0], a[1], operator-, [](double x, double y) { return x - y; });
     }},
    {"*", 2, 2, [](Arguments a, Context&) { return multiply(a[0], a[1]); }},
    {"/", 2, 2,
     [](Arguments a, Context&) { return arithmetic(a[0], a[1], nullptr, [](double x, double y) { return x / y; }); }},
    {"//", 2, 2,
     [](Arguments a, Context&) {
       return arithmetic(a[0], a[1], floor_div, [](double x, double y) { return std::floor(x / y); });
     }},
    {"%", 2, 2,
     [](Arguments a, Context&) {
       return arithmetic(a[0], a[1], floor_mod, [](double x, double y) { return x - y * std::floor(x / y); });
     }},
    {"==", 2, 2, [](Arguments a, Context&) -> Term { return equal(a[0], a[1]); }},
    {"!=", 2, 2, [](Arguments a, Context&) -> Term { return !equal(a[0], a[1]); }},
    {"<", 2, 2, [](Arguments a, Context&) -> Term { return less(a[0], a[1], false); }},
    {"<=", 2, 2, [](Arguments a, Context&) -> Term { return less(a[0], a[1], true); }},
    {">", 2, 2, [](Arguments a, Context&) -> Term { return less(a[1], a[0], false); }},
    {">=", 2, 2, [](Arguments a, Context&) -> Term { return less(a[1], a[0], true); }},
    {"not", 1, 1, [](Arguments a, Context&) -> Term { return !a[0].truth(); }},
    {"proves", 1, 1, [](Arguments a, Context&) -> Term { return a[0].truth() == Answer::kYes; }, true},
    {"known", 1, 1, [](Arguments a, Context&) -> Term { return !a[0].is_unknown(); }, true},
    {"is_static", 1, 1, [](Arguments a, Context&) -> Term { return is_static(a[0]); }, true},
    {"near", 2, 2,
     [](Arguments a, Context&) -> Term {
       const auto number = a[1].to_real();
       return number ? Term(approximately(a[0], *number)) : Term(Term::Unknown{});
     }},
    {"number", 1, 1, [](Arguments a, Context&) { return a[0].to_number(); }},
    {"min", 1, kMany, [](Arguments a, Context&) { return reduce(a, least, Term::Unknown{}); }},
    {"max", 1, kMany, [](Arguments a, Context&) { return reduce(a, most, Term::Unknown{}); }},
    {"sum", 1, 1, [](Arguments a, Context&) { return reduce(a, add, Dim(0)); }},
    {"product", 1, 1, [](Arguments a, Context&) { return reduce(a, multiply, Dim(1)); }},
    {"abs", 1, 1, [](Arguments a, Context&) { return most(negate(a[0]), a[0]); }},
    {"sqrt", 1, 1, [](Arguments a, Context&) { return on_real(a[0], [](double x) { return std::sqrt(x); }); }},
    {"log2", 1, 1, [](Arguments a, Context&) { return on_real(a[0], [](double x) { return std::log2(x); }); }},
    {"floor", 1, 1,
     [](Arguments a, Context&) -> Term { return on_real(a[0], [](double x) { return std::floor(x); }).to_dim(); }},
};

}  // namespace

std::span<const BuiltinFunction> number_functions() { return kFunctions; }

}  // namespace regraft
