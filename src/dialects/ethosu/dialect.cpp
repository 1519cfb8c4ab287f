#include <algorithm>

#include "dialects/ethosu/ethosu.h"
#include "dialects/ethosu/primitives.h"

namespace regraft::ethosu {
namespace {

using Ints = std::vector<int64_t>;

struct Parameter {
  std::string_view name;
  AttributeValue fallback;
  bool required = false;
};
using Parameters = std::vector<Parameter>;

struct Primitive {
  Op op;
  Parameters parameters;
};

Parameters operator+(Parameters all, const Parameters& more) {
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

class EthosU final : public Dialect {
 public:
  std::string_view name() const override { return "ethosu"; }
  int64_t default_version() const override { return 1; }

  const Op* find_op(std::string_view op_name) const override {
    for (const Primitive& primitive : primitives()) {
      if (primitive.op.name == op_name) return &primitive.op;
    }
    return nullptr;
  }

  std::vector<std::string_view> op_names() const override {
    std::vector<std::string_view> names;
    for (const Primitive& primitive : primitives()) names.emplace_back(primitive.op.name);
    return names;
  }

  const Op& identity() const override { return *find_op("identity"); }

  void present(Node& node) const override {
    node.version = 1;
    node.view = Node::View::kCurrent;
  }

  std::optional<AttributeValue> default_attribute(const Node& node, std::string_view attribute) const override {
    for (const Primitive& primitive : primitives()) {
      if (&primitive.op != &node.op()) continue;
      const auto found = std::ranges::find(primitive.parameters, attribute, &Parameter::name);
      if (found != primitive.parameters.end() && !found->required) return found->fallback;
    }
    return std::nullopt;
  }

  /// Whoever reads a file finds the modes there, without knowing the defaults.
  std::optional<std::string> admit(Node& node) const override {
    for (const std::string_view mode : {"activation", "rounding_mode", "ifm_layout", "ofm_layout"}) {
      if (node.find_attribute(mode) == nullptr) node.set_attribute(mode, *default_attribute(node, mode));
    }
    return std::nullopt;
  }

  DType literal_dtype(const Op& op, size_t index, std::span<Value* const> operands, bool /*integral*/) const override {
    const bool is_convolution = op.infer == infer_convolution;
    if (is_convolution && index == 2) return DType::kU8;
    const bool follows_ifm = op.infer == infer_binary && index == 1 && operands[0] != nullptr;
    return follows_ifm ? operands[0]->type.dtype : DType::kI8;
  }

 private:
  /// The last operand is the lookup table, which may be omitted.
  Primitive describe(std::string op_name, int operands, void (*infer)(Inference&), void (*evaluate)(Evaluation&),
                     const Parameters& own) const {
    const Parameters common = {{"ifm_scale", 1.0}, {"ifm_zero_point", 0}, {"ifm_layout", "NHWC"},
                               {"ofm_scale", 1.0}, {"ofm_zero_point", 0}, {"ofm_layout", "NHWC"},
                               {"ofm_dtype", ""},  {"ofm_channels", 0},   {"activation", "NONE"},
                               {"clip_min", 0},    {"clip_max", 0},       {"rounding_mode", "TFL"}};
    Primitive primitive{{.domain = std::string(name()),
                         .name = std::move(op_name),
                         .dialect = this,
                         .effect = Effect::kPure,
                         .min_operands = operands - 1,
                         .max_operands = operands,
                         .max_results = 1,
                         .infer = infer,
                         .evaluate = evaluate},
                        own + common};
    for (const Parameter& parameter : primitive.parameters)
      primitive.op.attributes.push_back({parameter.name, kind_of(parameter.fallback), parameter.required});
    return primitive;
  }

  std::vector<Primitive> describe_all() const {
    const Parameters window = {{"strides", Ints{1, 1}}, {"padding", Ints{0, 0, 0, 0}}, {"upscale", "NONE"}};
    const Parameters kernel = {{"weight_zero_point", 0}, {"kernel_shape", Ints{}}, {"dilation", Ints{1, 1}}};
    const Parameters pool = {{"pooling_type", "", true}, {"pool_shape", Ints{}, true}};
    const Parameters rescale = {{"rescale", Ints{}}};
    const Parameters elementwise = Parameters{{"operator_type", "", true}} + rescale;
    const Parameters second = {{"ifm2_scale", 1.0}, {"ifm2_zero_point", 0}, {"ifm2_layout", "NHWC"},
                               {"ifm_channels", 0}, {"ifm2_channels", 0},   {"reversed_operands", 0}};
    return {describe("conv2d", 4, infer_convolution, evaluate_convolution, kernel + window),
            describe("depthwise_conv2d", 4, infer_convolution, evaluate_convolution, kernel + window),
            describe("pooling", 2, infer_pooling, evaluate_pooling, pool + window + rescale),
            describe("binary_elementwise", 3, infer_binary, evaluate_binary, elementwise + second),
            describe("unary_elementwise", 2, infer_unary, evaluate_unary, elementwise),
            describe("identity", 2, infer_identity, evaluate_identity, rescale + Parameters{{"ofm_strides", Ints{}}})};
  }

  const std::vector<Primitive>& primitives() const {
    static const std::vector<Primitive> kPrimitives = describe_all();
    return kPrimitives;
  }
};

}  // namespace

const Dialect& dialect() {
  static const EthosU kDialect;
  return kDialect;
}

}  // namespace regraft::ethosu
