#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace regraft {

enum class Answer : uint8_t { kNo, kYes, kUnknown };

inline Answer answer(bool holds) { return holds ? Answer::kYes : Answer::kNo; }
inline Answer operator!(Answer a) { return a == Answer::kUnknown ? a : answer(a == Answer::kNo); }

/// Three-valued "and".
inline Answer both(Answer a, Answer b) {
  if (a == Answer::kNo || b == Answer::kNo) return Answer::kNo;
  return a == Answer::kYes ? b : a;
}

struct Polynomial;

/// An integer that may depend on the sizes of a model's inputs: a dimension, or an element of a
/// small integer tensor. It is a number, an expression in normal form, or unknown.
///
/// A symbol stands for a size from 0 to `kLargestSymbol`. Arithmetic gives unknown if an operand
/// is unknown, on overflow, and where the expression would grow large.
class Dim {
 public:
  static constexpr int64_t kLargestSymbol = (int64_t{1} << 31) - 1;

  /// Unknown: not even equal to itself.
  Dim();
  Dim(int64_t value) : value_(value) {}

  static Dim symbol(std::string_view name);

  /// A new nameless symbol, for a size that is not known but is the same wherever it goes.
  static Dim fresh();

  /// Nameless symbols made after this call are `newer_than` its result.
  static uint64_t fresh_mark();

  bool is_static() const { return expression_ == nullptr; }
  bool is_unknown() const;
  bool is(int64_t number) const { return is_static() && value_ == number; }

  /// Requires `is_static()`.
  int64_t value() const { return value_; }

  /// The name, if this is one named symbol and nothing more.
  std::optional<std::string_view> name() const;

  /// Whether it holds a nameless symbol made after `mark`. With 0: any nameless symbol.
  bool newer_than(uint64_t mark) const;

  /// Bounds on the value; the limits of int64_t stand for none.
  int64_t lowest() const;
  int64_t highest() const;

  uint64_t hash() const;

  /// The same form. Unlike `equal`, it holds for two unknowns.
  bool operator==(const Dim&) const = default;

 private:
  friend struct Polynomial;

  int64_t value_ = 0;
  const Polynomial* expression_ = nullptr;
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
Dim floor_div(Dim a, Dim b);
Dim ceil_div(Dim a, Dim b);

/// The remainder of `floor_div`, so it has the sign of `b`.
Dim floor_mod(Dim a, Dim b);

/// `a / b` where the division is exact for every value of the symbols, else unknown.
Dim exact_div(Dim a, Dim b);
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);

/// The size that `a` and `b` broadcast to, provided that they do. Unknown if they cannot.
Dim broadcast(Dim a, Dim b);

Answer equal(Dim a, Dim b);
Answer less_equal(Dim a, Dim b);
inline Answer less(Dim a, Dim b) { return !less_equal(b, a); }

/// As in "past + 2*batch"; "?" if unknown.
std::string to_string(Dim dim);

}  // namespace regraft
