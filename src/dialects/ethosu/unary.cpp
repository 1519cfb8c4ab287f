// The primitives that map each element alone: unary_elementwise and identity.
#include <bit>

#include "dialects/ethosu/feature_map.h"
#include "dialects/ethosu/primitives.h"
#include "support/error.h"

namespace regraft::ethosu {
namespace {

kernels::FixedScale scale_between(const Call& call, const FeatureMap& ifm, const FeatureMap& ofm) {
  const std::optional<kernels::FixedScale> given = explicit_rescale(call);
  return given ? *given : checked(kernels::fixed_scale(static_cast<double>(ifm.scale) / ofm.scale));
}

struct Unary {
  Unary(const Call& call, const OperandTypes& types)
      : is_abs(choice(call, "operator_type", {"ABS", "CLZ"}) == "ABS"),
        ifm(FeatureMap::input(call, "ifm", types[0], call.int_attribute("ofm_channels"))),
        output(call, ifm, types[1]),
        scale(scale_between(call, ifm, output.ofm())) {
    if (is_abs) {
      require_dtype("ifm", ifm.dtype, {DType::kI8, DType::kU8, DType::kI16});
    } else {
      require_dtype("ifm", ifm.dtype, {DType::kI32});
      if (scale != kernels::fixed_scale(1)) fail("CLZ cannot rescale");
    }
    require_dtype("ofm", output.ofm().dtype, {ifm.dtype});
  }

  bool is_abs;
  FeatureMap ifm;
  OutputStage output;
  kernels::FixedScale scale;
};

Type with_rank_4(Type type) {
  if (type.shape && type.shape->size() < 4) type.shape->insert(type.shape->begin(), 4 - type.shape->size(), 1);
  return type;
}

/// The sizes in the order in which dense `strides` lay their axes out.
Extents laid_out(const Extents& sizes, const std::vector<int64_t>& strides) {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (size_t i = 0; i < sizes.size(); ++i) axes.emplace_back(strides[i], sizes[i]);
  std::ranges::sort(axes);
  Extents result;
  int64_t dense = 1;
  for (const auto& [stride, size] : axes) {
    if (stride != dense) fail("ofm_strides must be those of a dense array with the ifm's axes in some order");
    result.insert(result.begin(), size);
    dense *= size;
  }
  return result;
}

/// An NHWC input may have a rank below 4, which the result keeps.
struct Identity {
  Identity(const Call& call, const OperandTypes& types)
      : ifm(FeatureMap::input(call, "ifm", with_rank_4(types[0]), call.int_attribute("ofm_channels"))),
        output(call, ifm, types[1]),
        scale(scale_between(call, ifm, output.ofm())),
        strides(call.ints_attribute("ofm_strides")),
        type(output.type()) {
    require_dtype("ifm", ifm.dtype, {DType::kI8, DType::kU8, DType::kI16});
    const bool is_plain = !ifm.is_blocked && !output.ofm().is_blocked;
    if (is_plain) type.shape = types[0].shape;
    if (strides.empty()) return;
    if (!is_plain) fail("ofm_strides needs the layout NHWC on both sides");
    const Extents sizes = *type.extents();
    type.shape = shape_of(laid_out(sizes, bounded_list(call, "ofm_strides", sizes.size(), 1, ifm.size())));
    strides.insert(strides.begin(), 4 - strides.size(), 0);
  }

  /// Where the element at `index` of the input goes.
  int64_t destination(int64_t index) const {
    if (strides.empty()) return index;
    const int64_t pixel = index / ifm.channels;
    return pixel / ifm.width * strides[1] + pixel % ifm.width * strides[2] + index % ifm.channels * strides[3];
  }

  FeatureMap ifm;
  OutputStage output;
  kernels::FixedScale scale;
  std::vector<int64_t> strides;
  Type type;
};

}  // namespace

void infer_unary(Inference& call) { call.set_type(0, Unary(call, operand_types(call)).output.type()); }

void evaluate_unary(Evaluation& call) {
  const Unary unary(call, operand_types(call));
  std::vector<int64_t> results;
  for (const int32_t value : unary.ifm.load(call.tensor(0))) {
    results.push_back(unary.is_abs ? unary.output.scaled(std::abs(value), unary.scale)
                                   : std::countl_zero(static_cast<uint32_t>(value)));
  }
  unary.output.store(call, results);
}

void infer_identity(Inference& call) { call.set_type(0, Identity(call, operand_types(call)).type); }

void evaluate_identity(Evaluation& call) {
  const Identity identity(call, operand_types(call));
  const std::vector<int32_t> input = identity.ifm.load(call.tensor(0));
  std::vector<int64_t> results(input.size());
  for (int64_t i = 0; i < std::ssize(input); ++i)
    results[identity.destination(i)] = identity.output.scaled(input[i], identity.scale);
  identity.output.store(call, results);
}

}  // namespace regraft::ethosu
