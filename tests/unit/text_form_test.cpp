#include <gtest/gtest.h>

#include <set>

#include "ir/text_reader.h"
#include "ir/text_writer.h"
#include "pipelines/dialects.h"

namespace regraft {
namespace {

std::unique_ptr<Model> parse(std::string_view text) {
  register_builtin_dialects();
  return read_text(Source("test", text));
}

/// Also checks that the canonical text reads back as itself.
std::string canonical(std::string_view text) {
  std::string once = to_canonical_text(*parse(text));
  EXPECT_EQ(to_canonical_text(*parse(once)), once);
  return once;
}

TEST(TextForm, PrintsWhatOnnxCannotHoldAsItWasWritten) {
  const std::string text = R"(dialect onnx
opset onnx 18
opset my 1

function my.Scale(a, @bias, @factor = 2.0) overload fast {
  opset onnx 18
  b = LeakyRelu(a, alpha = @factor)
  return b
}

graph main(x: i8[n, 2]{scale = [0.5, 0.25], zero_point = [0, -3], axis = 1}, y: f16[n]) {
  my.Log(x) as log
  a: f32[floordiv(n, 2) + 2*n, ?] = my.Op(x, i8[]{scale = 0.1, zero_point = 3} 4) as first after(log)
  b = Mul(y, [1.5, -0.0]) after(first, log)
  c = my.Scale(b, bias = 1) overload fast
  d = Add(f16[] 1.0, 2.0)
  return a, c, d
}
)";
  EXPECT_EQ(to_text(*parse(text)), text);
}

TEST(CanonicalText, IgnoresWhatMakesNoDifference) {
  EXPECT_EQ(canonical(R"(graph one(x: f32[2], c: bool[]) {
    half = Constant(value = f32[2] [0.5, 0.5])
    unused = f32[] 7
    b: f32[2] = Softmax(x, axis = -1) as softmax
    a = Mul(x, half)
    dead = Abs(x)
    also_dead = Neg(x)
    y = If(c, then_branch = graph() { return t = Sub(a, half) }, else_branch = graph() { return e = Neg(b) })
    return y
  })"),
            canonical(R"(graph(x: f32[2], c: bool[]) {
    d1 = Neg(x)
    d2 = Abs(x)
    p = Mul(x, f32[2] 0.5)
    q = Softmax(x)
    return y = If(c, else_branch = graph() { return Neg(q) }, then_branch = graph() { return Sub(p, [0.5, 0.5]) })
  })"));
}

TEST(CanonicalText, ShowsWhatMakesADifference) {
  const std::vector<std::string> bodies = {
      "return y = Sub(v1, 0.0)",          "return y = Sub(v1, -0.0)",         "return y = Sub(v1, [0.0])",
      "return y = Sub(0.0, v1)",          "return z = Sub(v1, 0.0)",          "dead = Neg(v1) return y = Sub(v1, 0.0)",
      "return y = Sub(Neg(v1), Neg(v1))", "n = Neg(v1) return y = Sub(n, n)", "n = Neg(v1) return y = Sub(n, v1)",
      "return y = Softmax(v1)",           "return y = Softmax(v1, axis = 0)", "return y = Shape(v1)",
      "return y = i64[2] [2, 2]",
  };
  std::set<std::string> texts;
  for (const std::string& body : bodies) texts.insert(canonical("graph(v1: f32[2, 2]) {" + body + "}"));
  EXPECT_EQ(texts.size(), bodies.size());
}

}  // namespace
}  // namespace regraft
