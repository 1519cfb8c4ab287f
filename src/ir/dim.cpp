#include "ir/dim.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "ir/dim_substitution.h"
#include "support/hash.h"
#include "support/lexer.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr int64_t kNoLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kNoHighest = std::numeric_limits<int64_t>::max();

/// An expression with a longer text becomes unknown, which bounds the cost of each operation.
constexpr size_t kLongestText = 400;

struct Bounds {
  int64_t lowest = kNoLowest;
  int64_t highest = kNoHighest;
};

int64_t saturating_product(int64_t a, int64_t b) {
  int64_t product = 0;
  const bool endless = a != 0 && b != 0 && (a == kNoLowest || a == kNoHighest || b == kNoLowest || b == kNoHighest);
  if (!endless && !__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? kNoHighest : kNoLowest;
}

Bounds operator*(Bounds a, Bounds b) {
  const auto [lowest, highest] =
      std::minmax({saturating_product(a.lowest, b.lowest), saturating_product(a.lowest, b.highest),
                   saturating_product(a.highest, b.lowest), saturating_product(a.highest, b.highest)});
  return {lowest, highest};
}

Bounds operator+(Bounds a, Bounds b) {
  const auto sum = [](int64_t x, int64_t y, int64_t none) {
    int64_t result = 0;
    return x == none || y == none || __builtin_add_overflow(x, y, &result) ? none : result;
  };
  return {sum(a.lowest, b.lowest, kNoLowest), sum(a.highest, b.highest, kNoHighest)};
}

int64_t floored(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

/// What a polynomial cannot take apart.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMin, kMax, kBroadcast };

  Kind kind = Kind::kSymbol;
  std::string text;
  std::string name;
  Dim left = 0;
  Dim right = 0;
  Bounds bounds;
  uint64_t newest = 0;
};

/// Ordered by text and not by address, so that the normal form is the same in every run.
bool precedes(const Atom* a, const Atom* b) { return a != b && a->text < b->text; }

struct Term {
  int64_t coefficient;
  std::vector<const Atom*> factors;
};
using Terms = std::vector<Term>;

/// One object for each text, never freed, so that equal forms have equal addresses.
template <typename T>
const T* intern(T candidate) {
  static std::mutex mutex;
  static auto& known = *new std::unordered_map<std::string_view, const T*>();
  const std::lock_guard lock(mutex);
  if (const auto found = known.find(candidate.text); found != known.end()) return found->second;
  const T* kept = new T(std::move(candidate));
  known.emplace(kept->text, kept);
  return kept;
}

std::atomic<uint64_t> fresh_count{0};

}  // namespace

struct Polynomial {
  Terms terms;
  std::string text;
  Bounds bounds;
  uint64_t newest = 0;

  static Terms terms_of(Dim dim) { return dim.is_static() ? Terms{{dim.value_, {}}} : dim.expression_->terms; }
  static uint64_t newest_of(Dim dim) { return dim.is_static() ? 0 : dim.expression_->newest; }
  static std::string text_of(Dim dim) { return dim.is_static() ? std::to_string(dim.value_) : dim.expression_->text; }

  /// The atom that `dim` consists of, or null.
  static const Atom* atom_of(Dim dim) {
    if (dim.is_static() || dim.expression_->terms.size() != 1) return nullptr;
    const Term& term = dim.expression_->terms[0];
    return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0] : nullptr;
  }

  static Dim of(Atom atom) { return of(Terms{{1, {intern(std::move(atom))}}}); }

  static Dim of(Terms terms) {
    std::ranges::sort(terms, [](const Term& a, const Term& b) {
      if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
      return std::ranges::lexicographical_compare(a.factors, b.factors, precedes);
    });
    Polynomial result;
    for (Term& term : terms) {
      if (result.terms.empty() || result.terms.back().factors != term.factors) {
        result.terms.push_back(std::move(term));
      } else if (int64_t& sum = result.terms.back().coefficient; __builtin_add_overflow(sum, term.coefficient, &sum)) {
        return {};
      }
    }
    std::erase_if(result.terms, [](const Term& term) { return term.coefficient == 0; });
    if (result.terms.empty()) return 0;
    if (result.terms[0].factors.empty()) return result.terms[0].coefficient;
    result.describe();
    if (result.text.size() > kLongestText) return {};
    Dim dim = 0;
    dim.expression_ = intern(std::move(result));
    return dim;
  }

  void describe() {
    bounds = {0, 0};
    for (const Term& term : terms) {
      const bool negative = term.coefficient < 0;
      const auto magnitude =
          negative ? -static_cast<uint64_t>(term.coefficient) : static_cast<uint64_t>(term.coefficient);
      if (!text.empty()) {
        text += negative ? " - " : " + ";
      } else if (negative) {
        text += '-';
      }
      const size_t start = text.size();
      if (magnitude != 1 || term.factors.empty()) text += std::to_string(magnitude);
      Bounds product{term.coefficient, term.coefficient};
      for (const Atom* factor : term.factors) {
        if (text.size() > start) text += '*';
        text += factor->text;
        product = product * factor->bounds;
        newest = std::max(newest, factor->newest);
      }
      bounds = bounds + product;
    }
  }
};

namespace {

const Polynomial kUnknown{};

Dim compound(Atom::Kind kind, std::string_view function, Dim a, Dim b, Bounds bounds) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (kind != Atom::Kind::kFloorDiv && to_string(a) < to_string(b)) std::swap(a, b);
  return Polynomial::of(Atom{kind, fmt::format("{}({}, {})", function, to_string(a), to_string(b)), "", a, b, bounds,
                             std::max(Polynomial::newest_of(a), Polynomial::newest_of(b))});
}

const Atom* as(Atom::Kind kind, Dim dim) {
  const Atom* atom = Polynomial::atom_of(dim);
  return atom != nullptr && atom->kind == kind ? atom : nullptr;
}

/// Whether broadcasting `whole` with `part` can only give `whole`.
bool absorbs(Dim whole, Dim part) {
  if (whole == part || part.is(1)) return true;
  // min(n, c) is n, or else it is c < n, which broadcasts with n only as a 1.
  if (const Atom* least = as(Atom::Kind::kMin, part)) {
    if ((least->left == whole && least->right.lowest() >= 1) || (least->right == whole && least->left.lowest() >= 1))
      return true;
  }
  if (const Atom* parts = as(Atom::Kind::kBroadcast, part))
    return absorbs(whole, parts->left) && absorbs(whole, parts->right);
  const Atom* wholes = as(Atom::Kind::kBroadcast, whole);
  return wholes != nullptr && (absorbs(wholes->left, part) || absorbs(wholes->right, part));
}

bool proves_less_equal(Dim a, Dim b) {
  if (a == b || (a.highest() <= b.lowest() && (a.is_static() || a.highest() != kNoHighest) &&
                 (b.is_static() || b.lowest() != kNoLowest))) {
    return true;
  }
  if (a.is_static() && b.is_static()) return false;
  if ((b - a).lowest() >= 0) return true;
  if (const Atom* least = as(Atom::Kind::kMin, a))
    return proves_less_equal(least->left, b) || proves_less_equal(least->right, b);
  const Atom* most = as(Atom::Kind::kMax, b);
  return most != nullptr && (proves_less_equal(a, most->left) || proves_less_equal(a, most->right));
}

/// floor(a / divisor) for a positive divisor. Whole multiples move out, so that equal values get equal forms.
Dim floor_div_by(Dim a, int64_t divisor) {
  Terms whole;
  Terms rest;
  for (Term& term : Polynomial::terms_of(a)) {
    if (term.factors.empty()) {
      whole.push_back({floored(term.coefficient, divisor), {}});
      rest.push_back({(term.coefficient % divisor + (term.coefficient % divisor < 0 ? divisor : 0)), {}});
    } else if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, std::move(term.factors)});
    } else {
      rest.push_back(std::move(term));
    }
  }
  const Dim quotient = Polynomial::of(whole);
  const Dim remainder = Polynomial::of(rest);
  if (remainder.lowest() >= 0 && remainder.highest() < divisor) return quotient;
  const Dim offset = rest.back().factors.empty() ? rest.back().coefficient : 0;
  if (const Atom* inner = as(Atom::Kind::kFloorDiv, remainder - offset);
      inner != nullptr && inner->right.lowest() > 0) {
    return quotient + floor_div(inner->left + offset * inner->right, inner->right * divisor);
  }
  const auto bound = [&](int64_t end) { return end == kNoLowest || end == kNoHighest ? end : floored(end, divisor); };
  return quotient + compound(Atom::Kind::kFloorDiv, "floordiv", remainder, divisor,
                             {bound(remainder.lowest()), bound(remainder.highest())});
}

}  // namespace

Dim::Dim() : expression_(&kUnknown) {}

Dim Dim::symbol(std::string_view name) {
  const std::string text = is_plain_name(name) ? std::string(name) : string_literal(name);
  return Polynomial::of(Atom{Atom::Kind::kSymbol, text, std::string(name), 0, 0, {0, kLargestSymbol}, 0});
}

Dim Dim::fresh() {
  const uint64_t number = ++fresh_count;
  return Polynomial::of(Atom{Atom::Kind::kSymbol, fmt::format("?{}", number), "", 0, 0, {0, kNoHighest - 1}, number});
}

uint64_t Dim::fresh_mark() { return fresh_count; }
bool Dim::is_unknown() const { return expression_ == &kUnknown; }
bool Dim::newer_than(uint64_t mark) const { return !is_static() && expression_->newest > mark; }
int64_t Dim::lowest() const { return is_static() ? value_ : (is_unknown() ? kNoLowest : expression_->bounds.lowest); }
int64_t Dim::highest() const {
  return is_static() ? value_ : (is_unknown() ? kNoHighest : expression_->bounds.highest);
}
uint64_t Dim::hash() const {
  return hash_word(static_cast<uint64_t>(value_), reinterpret_cast<uintptr_t>(expression_));
}

std::optional<std::string_view> Dim::name() const {
  const Atom* atom = as(Atom::Kind::kSymbol, *this);
  if (atom == nullptr || atom->newest != 0) return std::nullopt;
  return atom->name;
}

Dim operator+(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  if (a.is_static() && b.is_static()) {
    int64_t sum = 0;
    return __builtin_add_overflow(a.value(), b.value(), &sum) ? Dim() : Dim(sum);
  }
  Terms terms = Polynomial::terms_of(a);
  for (Term& term : Polynomial::terms_of(b)) terms.push_back(std::move(term));
  return Polynomial::of(std::move(terms));
}

Dim operator-(Dim a, Dim b) { return a == b && !a.is_unknown() ? 0 : a + b * -1; }

Dim operator*(Dim a, Dim b) {
  if (a.is(0) || b.is(0)) return 0;
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a.is(1) || b.is(1)) return a.is(1) ? b : a;
  if (a.is_static() && b.is_static()) {
    int64_t product = 0;
    return __builtin_mul_overflow(a.value(), b.value(), &product) ? Dim() : Dim(product);
  }
  Terms terms;
  const Terms right = Polynomial::terms_of(b);
  for (const Term& x : Polynomial::terms_of(a)) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) return {};
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), precedes);
    }
  }
  return Polynomial::of(std::move(terms));
}

Dim exact_div(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown() || b.is(0)) return {};
  if (b.is(1) || b.is(-1)) return a * b;
  if (a == b) return 1;
  if (a.is_static() && b.is_static()) return a.value() % b.value() == 0 ? Dim(a.value() / b.value()) : Dim();
  // Long division. The order of terms is a monomial order, so the leading term of `a` falls each time.
  const Term divisor = Polynomial::terms_of(b)[0];
  Dim quotient = 0;
  while (!a.is(0)) {
    if (a.is_unknown()) return {};
    const Term leading = Polynomial::terms_of(a)[0];
    const Dim coefficient = exact_div(leading.coefficient, divisor.coefficient);
    if (!coefficient.is_static() || !std::ranges::includes(leading.factors, divisor.factors, precedes)) return {};
    Term term{coefficient.value(), {}};
    std::ranges::set_difference(leading.factors, divisor.factors, std::back_inserter(term.factors), precedes);
    const Dim step = Polynomial::of(Terms{std::move(term)});
    quotient = quotient + step;
    a = a - step * b;
  }
  return quotient;
}

Dim floor_div(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown() || b.is(0)) return {};
  if (const Dim exact = exact_div(a, b); !exact.is_unknown() || b.is(-1)) return exact;
  if (a.is_static() && b.is_static()) return floored(a.value(), b.value());
  if (b.is_static()) return b.value() > 0 ? floor_div_by(a, b.value()) : floor_div(a * -1, b * -1);
  const bool natural = a.lowest() >= 0 && b.lowest() >= 0;
  return compound(Atom::Kind::kFloorDiv, "floordiv", a, b, natural ? Bounds{0, a.highest()} : Bounds{});
}

Dim ceil_div(Dim a, Dim b) { return b.lowest() > 0 ? floor_div(a + (b - 1), b) : floor_div(a * -1, b) * -1; }
Dim floor_mod(Dim a, Dim b) { return b.is(0) ? Dim() : a - b * floor_div(a, b); }

Dim min(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (proves_less_equal(a, b)) return a;
  if (proves_less_equal(b, a)) return b;
  return compound(Atom::Kind::kMin, "min", a, b,
                  {std::min(a.lowest(), b.lowest()), std::min(a.highest(), b.highest())});
}

Dim max(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (proves_less_equal(a, b)) return b;
  if (proves_less_equal(b, a)) return a;
  return compound(Atom::Kind::kMax, "max", a, b,
                  {std::max(a.lowest(), b.lowest()), std::max(a.highest(), b.highest())});
}

Dim broadcast(Dim a, Dim b) {
  if (a == b || b.is(1)) return a;
  if (a.is(1)) return b;
  if (a.is_static() && b.is_static()) return {};
  if (a.is_static() || b.is_static()) return a.is_static() ? a : b;
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a.lowest() > 1 || absorbs(a, b)) return a;
  if (b.lowest() > 1 || absorbs(b, a)) return b;
  return compound(Atom::Kind::kBroadcast, "broadcast", a, b,
                  {std::max<int64_t>(std::min(a.lowest(), b.lowest()), 0), std::max(a.highest(), b.highest())});
}

Answer equal(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return Answer::kUnknown;
  if (a == b) return Answer::kYes;
  if (a.highest() < b.lowest() || b.highest() < a.lowest()) return Answer::kNo;
  if (a.is_static() || b.is_static()) return Answer::kUnknown;
  const Dim difference = a - b;
  return difference.lowest() > 0 || difference.highest() < 0 ? Answer::kNo : Answer::kUnknown;
}

Answer less_equal(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return Answer::kUnknown;
  if (proves_less_equal(a, b)) return Answer::kYes;
  return b.highest() < a.lowest() || proves_less_equal(b + 1, a) ? Answer::kNo : Answer::kUnknown;
}

bool is_symbol(Dim dim) { return as(Atom::Kind::kSymbol, dim) != nullptr; }

Dim substitute(Dim dim, FunctionRef<Dim(Dim symbol)> replacement) {
  if (dim.is_static() || dim.is_unknown()) return dim;
  const auto value_of = [&replacement](const Atom& atom) {
    if (atom.kind == Atom::Kind::kSymbol) return replacement(Polynomial::of(Terms{{1, {&atom}}}));
    const Dim left = substitute(atom.left, replacement);
    const Dim right = substitute(atom.right, replacement);
    switch (atom.kind) {
      case Atom::Kind::kFloorDiv: return floor_div(left, right);
      case Atom::Kind::kMin: return min(left, right);
      case Atom::Kind::kMax: return max(left, right);
      default: return broadcast(left, right);
    }
  };
  Dim sum = 0;
  for (const Term& term : Polynomial::terms_of(dim)) {
    Dim product = term.coefficient;
    for (const Atom* factor : term.factors) product = product * value_of(*factor);
    sum = sum + product;
  }
  return sum;
}

std::string to_string(Dim dim) { return dim.is_unknown() ? "?" : Polynomial::text_of(dim); }

}  // namespace regraft
