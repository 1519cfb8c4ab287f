// The public C++ interface, through libregraft.so and its header alone.
#include <gtest/gtest.h>
#include <regraft/regraft.h>

#include <filesystem>
#include <fstream>

namespace {

using Names = std::vector<std::string>;
using Values = std::span<const regraft::Value* const>;

regraft::Model model_of(const std::string& graph) {
  const std::string path = testing::TempDir() + "regraft_api_" + std::to_string(getpid()) + ".graph";
  std::ofstream(path) << graph;
  regraft::Model model(path);
  std::filesystem::remove(path);
  return model;
}

template <typename Exception, typename Work>
std::string message_of(const Work& work) {
  try {
    work();
  } catch (const Exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

TEST(Api, OptimizesTwiceUnderCheck) {
  regraft::Model model = model_of("graph(x: f32[n]) { return y = Mul(Div(Identity(x), 8), 2) }");
  model.optimize({.skip = {"arithmetic"}, .check = true});
  EXPECT_EQ(model.node_count(), 2);
  EXPECT_FALSE(model.optimize({.check = true}).applied.empty());
  EXPECT_EQ(model.search("Div(_, 4)"), Names{"y"});
}

TEST(Api, AConditionSeesTypesElementsAndAbsentOperands) {
  regraft::Model model = model_of("graph(x: f32[n, 2]) { return y = Clip(x, f32[] 1.5) }");
  const auto inspect = [](Values values) {
    EXPECT_EQ(values[0]->name(), "x");
    EXPECT_EQ(values[0]->dtype(), "f32");
    EXPECT_EQ(values[0]->shape(), (std::vector<std::optional<int64_t>>{std::nullopt, 2}));
    EXPECT_EQ(values[0]->elements(), std::nullopt);
    EXPECT_EQ(values[1]->elements(), std::vector{1.5});
    return values[2] == nullptr;
  };
  const regraft::Options options{.conditions = {{"inspect", inspect}}};
  EXPECT_EQ(model.search("Clip(x, lo, hi?) where inspect(x, lo, hi)", options), Names{"y"});
  EXPECT_EQ(model.search("Clip(x, lo) where inspect(x, lo, lo)", options), Names{});
}

TEST(Api, AConditionHidesABuiltInFunctionFromTheGivenRulesAlone) {
  regraft::Model model = model_of("graph(x: f32[2, 3]) { return y = Neg(Reshape(x, [2, 3])) }");
  const auto always = [](Values) { return true; };
  const regraft::Report report =
      model.optimize({.rules = "rule r: Neg(x) where shape(x) => Abs(x)", .conditions = {{"shape", always}}});
  EXPECT_EQ(report.applied.at("r"), 1);
  EXPECT_EQ(model.node_count(), 1);
}

TEST(Api, AFailedCheckNamesTheRuleAndKeepsTheModel) {
  regraft::Model model = model_of("graph(x: f32[8]) { return y = Relu(x) }");
  const auto rewrite = [&] { model.rewrite({.rules = "\nrule wrong: Relu(x) => Abs(x)", .check = true}); };
  EXPECT_NE(message_of<regraft::CheckFailed>(rewrite).find("wrong (rules:2)"), std::string::npos);
  EXPECT_EQ(model.search("Relu"), Names{"y"});
}

TEST(Api, WhatAConditionThrowsReachesTheCaller) {
  regraft::Model model = model_of("graph(x: f32[8]) { return y = Relu(x) }");
  const auto refuse = [](Values) -> bool { throw std::domain_error("mine"); };
  const regraft::Options options{.rules = "rule r: Relu(x) where f(x) => Abs(x)", .conditions = {{"f", refuse}}};
  EXPECT_EQ(message_of<std::domain_error>([&] { model.rewrite(options); }), "mine");
  EXPECT_EQ(model.search("Relu"), Names{"y"});
}

TEST(Api, BadInputIsAnErrorThatNamesThePlace) {
  EXPECT_TRUE(message_of<regraft::Error>([] { regraft::Model("missing.onnx"); }).starts_with("missing.onnx: "));
  regraft::Model model = model_of("graph(x: f32[8]) { return y = Relu(x) }");
  EXPECT_TRUE(message_of<regraft::Error>([&] { model.search("Relu(x) where f(x)"); }).starts_with("pattern:1:15"));
  EXPECT_TRUE(message_of<regraft::Error>([&] { model.save("missing/out.onnx"); }).starts_with("missing/out.onnx"));
}

}  // namespace
