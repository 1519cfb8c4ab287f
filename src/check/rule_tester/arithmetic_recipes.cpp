// Element-wise operators, conversions, reductions, and operators that make a tensor.

#include <algorithm>

#include "check/rule_tester/draft.h"

namespace regraft::tester {
namespace {

using enum DType;

bool takes_booleans(const Draft& node, size_t index) {
  return node.op.dialect != nullptr &&
         node.op.dialect->literal_dtype(node.op, index, node.operands(), false) == kBool &&
         (node.first_data() == nullptr || node.first_data()->type.dtype != kBool);
}

/// What the pattern constrains comes first, so that the rest can fit it.
void broadcast_operands_of(Draft& node, DType dtype, bool broadcasts) {
  Extents whole = node.wish.shape;
  bool has_whole = false;
  for (const bool free : {false, true}) {
    for (size_t i = 0; i < node.operand_count(); ++i) {
      if (!node.has(i) || node.is_free(i) != free) continue;
      const bool varies =
          broadcasts && node.operand_count() > 1 && node.dice.percent(has_whole ? (free ? 100 : 25) : 12);
      Extents shape = varies ? node.theme.broadcasting(whole) : whole;
      if (takes_booleans(node, i)) {
        shape = node.operand(i, {kBool, shape});
      } else if (dtype == kUnknown) {
        shape = node.data(i, shape);
      } else {
        shape = node.operand(i, {dtype, shape});
        if (const Value* made = node.operands()[i]) dtype = made->type.dtype;
      }
      const Value* made = node.operands()[i];
      const bool sets_shape = !has_whole && !varies && made != nullptr && !made->constant;
      const std::optional<Shape> both = broadcast(shape_of(whole), shape_of(shape));
      whole = both && broadcasts && !sets_shape ? static_extents(*both).value_or(shape) : shape;
      has_whole |= whole == shape;
    }
  }
}

void declare_dictated_scale(Draft& node, double scale, bool is_signed) {
  if (node.first_data() == nullptr || !node.first_data()->type.quantization) return;
  const DType dtype = node.first_data()->type.dtype;
  node.declared = Type::tensor(dtype);
  node.declared->quantization = dtype == kI16
                                    ? single_quantization(1.0 / 32768, 0)
                                    : single_quantization(scale, (dtype == kU8 ? 128 : 0) - (is_signed ? 0 : 128));
}

void cast(Draft& node) {
  Theme& theme = node.theme;
  const DType from = node.dice.percent(node.is_free(0) ? 45 : 10) ? theme.dtype : theme.any_dtype();
  const DType to = node.dice.percent(80) ? node.wish.dtype : theme.any_dtype();
  node.operand(0, {from, node.wish.shape});
  node.operand(1, {to, theme.shape(node.dice.below(2))});
  node.set("to", static_cast<int64_t>(to));
  node.set("DstT", Type::tensor(to));
  if (node.is("CAST")) node.declared = Type::tensor(to);
}

void clip(Draft& node) {
  node.data(0, node.wish.shape);
  node.data(1, {});
  node.data(2, {});
}

void linear_quantization(Draft& node) {
  Dice& dice = node.dice;
  const bool quantizes = node.is("QuantizeLinear");
  DType stored = dice.pick({kU8, kI8});
  if (quantizes && stores_reals(node.wish.dtype)) stored = node.wish.dtype;
  const Extents x = node.operand(0, {quantizes ? kF32 : stored, node.wish.shape});
  if (!quantizes && node.operands()[0] != nullptr) stored = node.operands()[0]->type.dtype;
  Extents each;
  if (!x.empty() && dice.percent(20)) {
    const int64_t axis = node.theme.axis(std::ssize(x));
    node.set("axis", axis);
    each = {x[axis]};
  }
  const auto quantization = node.theme.quantization(stored);
  node.reals(1, kF32, {quantization->scales[0], 0.25}, each);
  node.reals(2, stored, {static_cast<double>(quantization->zero_points[0]), 3}, each);
}

void quantize(Draft& node) {
  const DType stored = stores_reals(node.wish.dtype) ? node.wish.dtype : node.theme.quantized_dtype();
  const DType from = node.is_free(0) && node.dice.percent(60) ? node.theme.quantized_dtype() : kF32;
  node.operand(0, {from, node.wish.shape, {}, from == kF32 ? nullptr : node.theme.quantization(from)});
  node.declared = Type::tensor(stored);
  node.declared->quantization = node.wish.quantization ? node.wish.quantization : node.theme.quantization(stored);
}

void dequantize(Draft& node) {
  const DType stored = node.theme.quantized_dtype();
  node.operand(0, {stored, node.wish.shape, {}, node.theme.quantization(stored)});
}

void reduce(Draft& node) {
  const bool is_logic = node.is("All Any REDUCE_ALL REDUCE_ANY");
  const Extents shape = node.shape_of_rank(1, 5);
  const int64_t rank = std::ssize(is_logic ? node.operand(0, {kBool, shape}) : node.data(0, shape));
  if (!node.is_onnx() && node.dice.percent(15)) {
    node.integer(1, node.theme.spelled(node.theme.axis(rank), rank));
  } else {
    node.integers(1, node.dice.percent(5) ? Integers() : node.theme.spelled(node.theme.axes(rank), rank));
  }
  node.set<int64_t>("keepdims", node.dice.below(2), 1);
  node.flag("keep_dims");
}

void along_axis(Draft& node) {
  const Extents shape = node.shape_of_rank(1, 5);
  const bool finds = node.is("ArgMax ArgMin ARG_MAX ARG_MIN");
  const int64_t rank = std::ssize(finds ? node.operand(0, {node.theme.dtype, shape}) : node.data(0, shape));
  const int64_t axis = node.theme.spelled(node.theme.axis(rank), rank);
  if (node.dice.percent(85)) node.set("axis", axis);
  node.integer(1, axis);
  if (!node.is("SOFTMAX")) return;
  node.set("beta", node.dice.pick({1.0, 1.0, 0.5, 2.0}), 1.0);
  declare_dictated_scale(node, 1.0 / 256, false);
}

void top_k(Draft& node) {
  const Extents x = node.data(0, 1, 4);
  if (x.empty()) return;
  const int64_t count = node.dice.between(1, x.back());
  node.integers(1, {count}, node.is_onnx() ? Extents{1} : Extents{});
}

void dropout(Draft& node) {
  node.data(0, node.wish.shape);
  node.reals(1, kF32, {node.dice.pick({0.0, 0.5})}, {});
  node.reals(2, kBool, {node.dice.pick({0.0, 0.0, 1.0})}, {});
}

void fill(Draft& node) {
  node.integers(0, node.wish.shape);
  node.data(1, {});
  if (node.wish.dtype != kF32 || node.dice.percent(70)) {
    node.attribute("value", draw_tensor(node.dice, node.theme.subject, node.wish.dtype, {1}, Range::kConstant));
  }
  node.set("dtype", Type::tensor(node.wish.dtype));
}

void range(Draft& node) {
  const double step = node.dice.pick({1, 1, 2, -1, -3}) / (is_float(node.wish.dtype) ? node.dice.pick({1.0, 2.0}) : 1);
  const auto start = static_cast<double>(node.dice.between(-3, 3));
  node.reals(0, node.wish.dtype, {start}, {});
  node.reals(1, node.wish.dtype, {start + step * static_cast<double>(node.dice.between(0, 9)) / 2}, {});
  node.reals(2, node.wish.dtype, {step}, {});
}

void one_hot(Draft& node) {
  const Extents shape = node.shape_of_rank(0, 2);
  const int64_t depth = node.theme.positive_size();
  Integers indices(product(shape));
  std::ranges::generate(indices, [&] { return node.dice.between(-2, depth); });
  node.integers(0, indices, shape);
  node.integer(1, depth);
  node.data(2, node.is_onnx() ? Extents{2} : Extents{});
  node.data(3, {});
  node.set<int64_t>("axis", node.dice.between(-1, std::ssize(shape)));
}

void fake_quantize(Draft& node) {
  const Extents x = node.data(0, 1, 4);
  const Extents each = node.is("FakeQuantWithMinMaxVarsPerChannel") && !x.empty() ? Extents{x.back()} : Extents{};
  const double low = node.dice.pick({0.0, -1.0, -2.75, 0.5});
  const double high = node.dice.pick({1.0, 6.0, 3.125});
  node.set("min", low);
  node.set("max", high);
  node.set<int64_t>("num_bits", node.dice.pick({8, 8, 4}));
  node.reals(1, kF32, {low, -0.5}, each);
  node.reals(2, kF32, {high, 2}, each);
}

constexpr Recipe kRecipes[] = {
    {"Equal NotEqual Less LessOrEqual LessEqual Greater GreaterOrEqual GreaterEqual IsNaN IsNan IsInf IsFinite EQUAL "
     "NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL",
     [](Draft& node) { broadcast_operands_of(node, node.theme.dtype, true); }},
    {"AddN ADD_N Select SELECT IdentityN SequenceConstruct",
     [](Draft& node) {
       broadcast_operands_of(node, kUnknown, false);
       if (node.is("IdentityN")) node.result_count = node.operand_count();
     }},
    {"LOGISTIC TANH",
     [](Draft& node) {
       broadcast_operands(node);
       declare_dictated_scale(node, node.is("TANH") ? 1.0 / 128 : 1.0 / 256, node.is("TANH"));
     }},
    {"Cast CastLike CAST", cast},
    {"Clip ClipByValue", clip},
    {"QuantizeLinear DequantizeLinear", linear_quantization},
    {"QUANTIZE", quantize},
    {"DEQUANTIZE", dequantize},
    {"ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum "
     "ReduceLogSumExp Prod All Any MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ALL REDUCE_ANY tf.Sum tf.Mean "
     "tf.Max tf.Min ReverseV2 REVERSE_V2",
     reduce},
    {"Softmax LogSoftmax Hardmax LpNormalization ArgMax ArgMin CumSum Cumsum Cumprod CumProd SOFTMAX LOG_SOFTMAX "
     "ARG_MAX ARG_MIN CUMSUM",
     along_axis},
    {"TopK TopKV2 TOPK_V2", top_k},
    {"Dropout", dropout},
    {"Bucketize BUCKETIZE",
     [](Draft& node) {
       node.operand(0, {node.theme.dtype, node.wish.shape});
       node.set<std::vector<double>>("boundaries", {-1.5, 0, node.dice.pick({0.0, 1.0, 2.5})});
     }},
    {"ConstantOfShape Fill FILL RandomUniform RandomStandardNormal", fill},
    {"Range RANGE", range},
    {"OneHot ONE_HOT", one_hot},
    {"FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel FAKE_QUANT", fake_quantize},
    {"CheckNumerics EnsureShape PlaceholderWithDefault",
     [](Draft& node) {
       node.set("shape", Type::tensor(kUnknown, shape_of(node.data(0, node.wish.shape))));
       node.set<std::string>("message", "");
     }},
};

}  // namespace

void broadcast_operands(Draft& node) {
  node.shares_quantization = node.is("MINIMUM MAXIMUM SELECT_V2");
  broadcast_operands_of(node, kUnknown, true);
}

std::span<const Recipe> arithmetic_recipes() { return kRecipes; }

}  // namespace regraft::tester
