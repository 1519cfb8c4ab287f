#include "check/baseline.h"

#include <gtest/gtest.h>

#include "ir/text_reader.h"
#include "pipelines/dialects.h"

namespace regraft {
namespace {

/// Whether a check on generated inputs tells two returned expressions apart.
bool differs(const std::string& inputs, const std::string& before, const std::string& after) {
  register_builtin_dialects();
  const auto parse = [&inputs](const std::string& result) {
    return read_text(Source("test", "graph(" + inputs + ") { return " + result + " }"));
  };
  return Baseline::on_generated_inputs(*parse(before))
      .compare_with(*parse(after), kDefaultTolerance)
      .difference.has_value();
}

TEST(Baseline, AllowsRoundingAndNoMore) {
  EXPECT_FALSE(differs("x: f32[n]", "Div(x, 3)", "Mul(x, 0.33333334)"));
  EXPECT_TRUE(differs("x: f32[n]", "Div(x, 3)", "Mul(x, 0.333)"));
  EXPECT_FALSE(differs("x: f16[n]", "Div(x, 3)", "Mul(x, 0.333)"));
  EXPECT_TRUE(differs("x: i64[n]", "Add(x, 100000000000000000)", "Add(x, 100000000000000001)"));
}

TEST(Baseline, SeesNansAndInfinities) {
  EXPECT_FALSE(differs("x: f32[20]", "Div(Sqrt(x), 0)", "Div(Sqrt(x), 0)"));
  EXPECT_TRUE(differs("x: f32[20]", "Div(Abs(x), 0)", "Div(x, 0)"));
  EXPECT_TRUE(differs("x: f32[20]", "x", "x, Neg(x)"));
  EXPECT_TRUE(differs("x: f32[20]", "Abs(x)", "Mul(Sqrt(x), Sqrt(x))"));
}

TEST(Baseline, SeesAnotherInterface) {
  EXPECT_TRUE(differs("x: f32[2]", "y = Neg(x)", "z = Neg(x)"));
  EXPECT_TRUE(differs("x: f32[2]", "Neg(x)", "Cast(Neg(x), to = f64)"));
  EXPECT_TRUE(differs("x: f32[2]", "Neg(x)", "Unsqueeze(Neg(x), [0])"));
}

TEST(Baseline, SeesABakedInSizeOrDefault) {
  EXPECT_TRUE(differs("x: f32[n]", "Reshape(x, [-1])", "Reshape(x, [2])"));
  EXPECT_TRUE(differs("x: f32[n], y: f32[m]", "Shape(x)", "Shape(y)"));
  EXPECT_TRUE(differs("x: f32[2], gain: f32[] = 2", "Mul(x, gain)", "Mul(x, 2)"));
}

}  // namespace
}  // namespace regraft
