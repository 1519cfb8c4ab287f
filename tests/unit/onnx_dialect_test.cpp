#include <fmt/core.h>
#include <gtest/gtest.h>

#include "dialects/onnx/onnx.h"
#include "ir/inference.h"
#include "ir/names.h"
#include "ir/text_reader.h"
#include "ir/text_writer.h"

namespace regraft {
namespace {

using Ints = std::vector<int64_t>;
using View = Node::View;

/// A model whose last node is `call`.
std::unique_ptr<Model> model_of(int opset, std::string_view call, std::string_view results = "y") {
  register_dialect(onnx::dialect());
  constexpr const char* kInputs =
      "x: f32[2, 5, 6, 6], m: f32[2, 3], n: f32[k], h: f16[2], d: f64[2], b: i8[2], i: i64[1], u: f32, "
      "w: f32[4, 5, 3, 1]";
  return read_text(
      Source("test", fmt::format("opset onnx {} graph({}) {{ {} = {} return y }}", opset, kInputs, results, call)));
}

Node& last_node(Model& model) { return *model.graph().outputs()[0]->producer(); }

View view_of(int opset, std::string_view call) { return last_node(*model_of(opset, call)).view; }

/// Builds `call` in the newest spelling and admits it to `opset`. Gives the refusal, or else the
/// call as it is after a trip through a file.
std::string admitted(int opset, std::string_view call, std::string_view results = "y") {
  const std::unique_ptr<Model> model = model_of(29, call, results);
  model->graph().opsets[0].version = opset;
  Node& node = last_node(*model);
  node.is_new = true;
  if (const std::optional<std::string> refusal = onnx::dialect().admit(node)) return *refusal;
  return to_canonical_text(*onnx::read_bytes(onnx::write_bytes(*model)));
}

std::string spelled(int opset, std::string_view call, std::string_view results = "y") {
  return to_canonical_text(*model_of(opset, call, results));
}

bool has_default(int opset, std::string_view call, std::string_view name, const AttributeValue& expected) {
  const std::optional<AttributeValue> value = last_node(*model_of(opset, call)).attribute(name);
  return value && identical(*value, expected);
}

TEST(OnnxDialect, OldMeaningsAreSetApart) {
  EXPECT_EQ(view_of(11, "Softmax(x)"), View::kOldMeaning);
  EXPECT_EQ(view_of(11, "Softmax(u, axis = 3)"), View::kOldMeaning);
  EXPECT_EQ(view_of(11, "Softmax(x, axis = 3)"), View::kCurrent);
  EXPECT_EQ(view_of(11, "Softmax(m)"), View::kCurrent);
  EXPECT_EQ(view_of(13, "Softmax(x, axis = 1)"), View::kCurrent);
  EXPECT_EQ(view_of(10, "ConvTranspose(u, w, auto_pad = \"SAME_UPPER\")"), View::kOldMeaning);
  EXPECT_EQ(view_of(10, "ConvTranspose(u, w)"), View::kCurrent);
  EXPECT_EQ(view_of(18, "GroupNormalization(x, n, n, num_groups = 5)"), View::kOldMeaning);
}

TEST(OnnxDialect, WhatBreaksItsVersionIsOpaque) {
  EXPECT_EQ(view_of(6, "Relu(x)"), View::kOpaque);
  EXPECT_EQ(view_of(1000, "Relu(x)"), View::kOpaque);
  EXPECT_EQ(view_of(19, "Gelu(x)"), View::kOpaque);
  EXPECT_EQ(view_of(13, "Reshape(x, i, allowzero = 1)"), View::kOpaque);
  EXPECT_EQ(view_of(11, "Unsqueeze(x, i)"), View::kOpaque);
  EXPECT_EQ(view_of(11, "Unsqueeze(x, [0])"), View::kCurrent);
}

TEST(OnnxDialect, DefaultsFollowVersionAndOperands) {
  EXPECT_TRUE(has_default(11, "Softmax(x)", "axis", 1));
  EXPECT_TRUE(has_default(13, "Softmax(x)", "axis", -1));
  EXPECT_TRUE(has_default(13, "Reshape(x, i)", "allowzero", 0));
  EXPECT_TRUE(has_default(13, "LeakyRelu(x)", "alpha", double{0.01F}));
  EXPECT_TRUE(has_default(13, "Transpose(x)", "perm", Ints{3, 2, 1, 0}));
  EXPECT_TRUE(has_default(13, "Conv(u, w)", "kernel_shape", Ints{3, 1}));
  EXPECT_TRUE(has_default(13, "Conv(u, w)", "pads", Ints{0, 0, 0, 0}));
  EXPECT_TRUE(has_default(9, "MaxPool(u, kernel_shape = [2])", "dilations", Ints{1}));
  EXPECT_TRUE(has_default(13, "MeanVarianceNormalization(x)", "axes", Ints{0, 2, 3}));
  EXPECT_FALSE(last_node(*model_of(13, "Transpose(u)")).attribute("perm"));
}

TEST(OnnxDialect, AdmissionRespells) {
  EXPECT_EQ(admitted(11, "Softmax(x)"), spelled(11, "Softmax(x, axis = -1)"));
  EXPECT_EQ(admitted(9, "Softmax(x)"), spelled(9, "Softmax(x, axis = 3)"));
  EXPECT_EQ(admitted(13, "Reshape(x, i, allowzero = 0)"), spelled(13, "Reshape(x, i)"));
  EXPECT_EQ(admitted(9, "Slice(x, [0], [2], [-1], [1])"), spelled(9, "Slice(x, [0], [2], [3])"));
  EXPECT_EQ(admitted(9, "Unsqueeze(m, [-1])"), spelled(9, "Unsqueeze(m, [2])"));
  EXPECT_EQ(admitted(17, "DFT(u)"), spelled(17, "DFT(u, none, -2)"));
  EXPECT_EQ(admitted(13, "Split(x, axis = 2, num_outputs = 2)", "y, z"), spelled(13, "Split(x, axis = 2)", "y, z"));
  EXPECT_EQ(admitted(11, "Split(x, axis = 1, num_outputs = 2)", "y, z"),
            spelled(11, "Split(x, [3, 2], axis = 1)", "y, z"));
  EXPECT_EQ(admitted(13, "Conv(x, w, auto_pad = \"VALID\", pads = [0, 0, 0, 0])"),
            spelled(13, "Conv(x, w, auto_pad = \"VALID\")"));
}

TEST(OnnxDialect, AdmissionRefuses) {
  EXPECT_EQ(admitted(19, "Gelu(x)"), "opset 19 has no Gelu");
  EXPECT_EQ(admitted(11, "Softmax(x, axis = 1)"), "Softmax means something else at opset 11");
  EXPECT_EQ(admitted(13, "Reshape(x, i, allowzero = 1)"), "Reshape at opset 13 has no attribute 'allowzero'");
  EXPECT_EQ(admitted(9, "Slice(x, [0], [4], [2], [2])"), "Slice at opset 9 has no operand 4");
  EXPECT_EQ(admitted(13, "Pad(x, [1, 1], none, [2])"), "Pad at opset 13 has no operand 3");
  EXPECT_EQ(admitted(18, "Pad(n, [1, 1], mode = \"wrap\")"), "Pad at opset 18 has no mode 'wrap'");
  EXPECT_EQ(admitted(11, "Squeeze(x, i)"), "Squeeze at opset 11 needs a constant that its attribute 'axes' can hold");
  EXPECT_EQ(admitted(9, "Clip(d, 0.1, 1)"), "Clip at opset 9 needs a constant that its attribute 'min' can hold");
  EXPECT_EQ(admitted(9, "Concat(u, u, axis = -1)"),
            "Concat at opset 9 takes no negative axis, and the rank is unknown");
  EXPECT_EQ(admitted(13, "Add(b, b)"), "Add at opset 13 does not take i8[2] as operand 0");
  EXPECT_EQ(admitted(13, "Add(n, h)"), "Add at opset 13 does not mix f32 and f16");
  EXPECT_EQ(admitted(9, "Cast(x, to = bf16)"), "Cast at opset 9 does not give bf16");
  EXPECT_EQ(admitted(9, "Gemm(m, m, transB = 1)"), "Gemm at opset 9 needs operand 2");
  EXPECT_EQ(admitted(21, "Gemm(x, m)"), "Gemm at opset 21 takes matrices alone");
  EXPECT_EQ(admitted(21, "Gemm(u, m)"), "Gemm at opset 21 takes matrices alone");
  EXPECT_EQ(admitted(13, "Split(n, num_outputs = 2)", "y, z"),
            "Split at opset 13 needs a size that is known to divide evenly");
}

TEST(OnnxDialect, LiteralsTakeTheDTypeOfTheirPlace) {
  const auto dtype_of = [](std::string_view call, size_t index) {
    return last_node(*model_of(21, call)).operand(index)->type.dtype;
  };
  EXPECT_EQ(dtype_of("Sub(1, h)", 0), DType::kF16);
  EXPECT_EQ(dtype_of("Reshape(h, [2])", 1), DType::kI64);
  EXPECT_EQ(dtype_of("Pow(h, 2)", 1), DType::kF16);
  EXPECT_EQ(dtype_of("Gather(h, 0)", 1), DType::kI64);
  EXPECT_EQ(dtype_of("Pow(i, 0.5)", 1), DType::kF32);
}

TEST(Names, InterfacesChooseFirstAndNewValuesFollowTheirNodes) {
  const std::unique_ptr<Model> model = model_of(21, "Neg(Abs(Relu(Add(n, 1) as sum)))");
  Value& output = *model->graph().outputs()[0];
  Value& absolute = *output.producer()->operand(0);
  Value& rectified = *absolute.producer()->operand(0);
  Value& sum = *rectified.producer()->operand(0);
  Value& one = *sum.producer()->operand(1);
  absolute.name = "y";
  rectified.name = "y_1";
  sum.name = one.name = "";
  assign_names(*model);
  EXPECT_EQ(output.name, "y");
  EXPECT_EQ(rectified.name, "y_1");
  EXPECT_EQ(absolute.name, "y_2");
  EXPECT_EQ(sum.name, "sum_output_0");
  EXPECT_EQ(one.name, "sum_input_1");
}

}  // namespace
}  // namespace regraft
