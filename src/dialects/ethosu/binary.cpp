#include "dialects/ethosu/feature_map.h"
#include "dialects/ethosu/primitives.h"
#include "support/error.h"

namespace regraft::ethosu {
namespace {

using kernels::FixedScale;

constexpr FixedScale kOne{1, 0};

class Binary {
 public:
  Binary(const Call& call, const OperandTypes& types)
      : ifm(FeatureMap::input(call, "ifm", types[0], call.int_attribute("ifm_channels"))),
        ifm2(FeatureMap::input(call, "ifm2", types[1], call.int_attribute("ifm2_channels"))),
        output(call, ifm, types[2]),
        type_(choice(call, "operator_type", {"ADD", "SUB", "MUL", "MIN", "MAX", "SHL", "SHR"})),
        is_reversed_(call.int_attribute("reversed_operands") != 0) {
    require_dtype("ifm2", ifm2.dtype, {ifm.dtype});
    for (const auto size : {&FeatureMap::height, &FeatureMap::width, &FeatureMap::channels}) {
      if (ifm2.*size != ifm.*size && ifm2.*size != 1) fail("the ifm2 does not broadcast to the shape of the ifm");
    }
    const std::optional<FixedScale> given = explicit_rescale(call);
    if (type_ == "ADD" || type_ == "SUB" || type_ == "MUL") {
      choose_scales(given);
      return;
    }
    if (given) fail("{} cannot rescale", type_);
    if (type_ == "SHL" || type_ == "SHR") require_dtype("ifm", ifm.dtype, {DType::kI32});
    if (type_ != "SHR") require_dtype("ofm", output.ofm().dtype, {ifm.dtype});
    if (type_[0] == 'M' && (ifm.scale != ifm2.scale || ifm.scale != output.ofm().scale))
      fail("{} cannot rescale, so its three scales must be equal", type_);
  }

  /// Of operands less their zero points.
  int64_t apply(int64_t a, int64_t b) const {
    a = kernels::rescale(a * widening_, first_);
    b = kernels::rescale(b * widening_, second_);
    if (is_reversed_) std::swap(a, b);
    if (type_ == "ADD") return output.scaled(a + b, last_);
    if (type_ == "SUB") return output.scaled(a - b, last_);
    if (type_ == "MUL") return output.scaled(a * b, last_);
    if (type_ == "MIN") return std::min(a, b);
    if (type_ == "MAX") return std::max(a, b);
    if (b < 0 || b > (type_ == "SHL" ? 31 : 63)) fail("it shifts by {} bits", b);
    return type_ == "SHL" ? a * (int64_t{1} << b) : output.scaled(a, {1, static_cast<int>(b)});
  }

  FeatureMap ifm;
  FeatureMap ifm2;
  OutputStage output;

 private:
  void choose_scales(std::optional<FixedScale> given) {
    const double a = ifm.scale;
    const double b = ifm2.scale;
    const double result = output.ofm().scale;
    if (ifm.dtype == DType::kI32) {
      last_ = given.value_or(kOne);
      if (last_.multiplier != 1 || (!given && (a != 1 || b != 1 || result != 1)))
        fail("on i32 the only scaling is a shift: rescale = [1, n]");
    } else if (given || type_ == "MUL") {
      last_ = given ? *given : checked(kernels::fixed_scale(a * b / result));
    } else {
      // Both addends go to one finer scale first.
      widening_ = int64_t{1} << (ifm.dtype == DType::kI16 ? 15 : 20);
      const double common = 2 * std::max(a, b);
      first_ = kernels::fixed_scale(a / common);
      second_ = kernels::fixed_scale(b / common);
      last_ = checked(kernels::fixed_scale(common / (static_cast<double>(widening_) * result)));
    }
  }

  std::string type_;
  bool is_reversed_;
  int64_t widening_ = 1;
  FixedScale first_ = kOne;
  FixedScale second_ = kOne;
  FixedScale last_ = kOne;
};

}  // namespace

void infer_binary(Inference& call) { call.set_type(0, Binary(call, operand_types(call)).output.type()); }

void evaluate_binary(Evaluation& call) {
  const Binary binary(call, operand_types(call));
  const FeatureMap& ifm2 = binary.ifm2;
  const std::vector<int32_t> first = binary.ifm.load(call.tensor(0));
  const std::vector<int32_t> second = ifm2.load(call.tensor(1));
  std::vector<int64_t> results;
  results.reserve(first.size());
  for (int64_t y = 0; y < binary.ifm.height; ++y) {
    for (int64_t x = 0; x < binary.ifm.width; ++x) {
      const int32_t* pixel = second.data() + (y % ifm2.height * ifm2.width + x % ifm2.width) * ifm2.channels;
      for (int64_t channel = 0; channel < binary.ifm.channels; ++channel)
        results.push_back(binary.apply(first[results.size()], pixel[ifm2.channels == 1 ? 0 : channel]));
    }
  }
  binary.output.store(call, results);
}

}  // namespace regraft::ethosu
