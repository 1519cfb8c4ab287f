#include "ir/dim.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <limits>
#include <vector>

namespace regraft {
namespace {

TEST(Dim, EqualValuesHaveOneForm) {
  const Dim batch = Dim::symbol("batch");
  const Dim past = Dim::symbol("past");
  EXPECT_EQ(to_string(past + batch * 2), "2*batch + past");
  EXPECT_EQ((batch + past) * 3 - past * 3, batch * 3);
  EXPECT_EQ(exact_div((batch + past) * batch * 12, (past + batch) * 4), batch * 3);
  EXPECT_EQ(floor_div(floor_div(batch + 1, 2) + 1, 2), floor_div(batch + 3, 4));
  EXPECT_EQ(broadcast(past, min(past, 512)), past);
}

TEST(Dim, ClaimsNothingThatASizeCouldRefute) {
  const Dim n = Dim::symbol("n");
  EXPECT_EQ(equal(n, 1), Answer::kUnknown);
  EXPECT_EQ(less(0, n), Answer::kUnknown);
  EXPECT_EQ(equal(n, -1), Answer::kNo);
  EXPECT_EQ(equal(Dim(), Dim()), Answer::kUnknown);
  EXPECT_EQ(equal(Dim::fresh(), Dim::fresh()), Answer::kUnknown);
  EXPECT_EQ(equal(Dim::symbol("n + 1"), n + 1), Answer::kUnknown);
  EXPECT_TRUE((Dim(std::numeric_limits<int64_t>::max()) + 1).is_unknown());
}

/// An expression beside the number that it gives for one choice of the symbols.
struct Sample {
  Dim dim;
  int64_t number;
};

Sample combine(int operation, Sample a, Sample b) {
  const auto floored = [&] { return (a.number - ((a.number % b.number) + b.number) % b.number) / b.number; };
  if (operation == 0) return {a.dim - b.dim, a.number - b.number};
  if (operation == 1 && std::abs(a.number) < 1000 && std::abs(b.number) < 1000)
    return {a.dim * b.dim, a.number * b.number};
  if (operation == 2 && b.number != 0) return {floor_div(a.dim, b.dim), floored()};
  if (operation == 3 && b.number != 0) return {floor_mod(a.dim, b.dim), a.number - floored() * b.number};
  if (operation == 4) return {min(a.dim, b.dim), std::min(a.number, b.number)};
  if (operation == 5) return {max(a.dim, b.dim), std::max(a.number, b.number)};
  if (operation == 6 && a.number >= 0 && b.number >= 0 && (a.number == b.number || b.number == 1)) {
    return {broadcast(a.dim, b.dim), a.number};
  }
  return {a.dim + b.dim, a.number + b.number};
}

TEST(Dim, BoundsAndAnswersHoldForEveryChoiceOfSizes) {
  EXPECT_TRUE(rc::check([] {
    std::vector<Sample> pool{{1, 1}, {2, 2}, {3, 3}, {-2, -2}};
    const auto below = [](size_t limit) {
      return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<size_t>(0, limit));
    };
    for (const char* name : {"a", "b"}) pool.push_back({Dim::symbol(name), static_cast<int64_t>(below(6))});
    for (int step = 0; step < 30; ++step) {
      const Sample made = combine(static_cast<int>(below(8)), pool[below(pool.size())], pool[below(pool.size())]);
      RC_ASSERT(made.dim.lowest() <= made.number && made.number <= made.dim.highest());
      for (const Sample& other : pool) {
        RC_ASSERT(equal(made.dim, other.dim) != answer(made.number != other.number));
        RC_ASSERT(less_equal(made.dim, other.dim) != answer(made.number > other.number));
      }
      pool.push_back(made);
    }
  }));
}

}  // namespace
}  // namespace regraft
