#include "check/rule_tester/execution.h"

#include <algorithm>
#include <cmath>

#include "check/interpreter.h"
#include "lang/comparison.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tester {
namespace {

using Rounding = Latitude::Rounding;

constexpr int64_t kLargestResult = 16 * Case::kMostElements;

/// Attributes have 32 bits, and kernels for f64 are often no finer.
constexpr double kFinestPrecision = 5e-7;

constexpr double kCoordinateErrors = 16;

/// TFLite's 16-bit kernels interpolate with weights of 10 bits.
constexpr double kWideSteps = 256;

/// Past these, a sum of products may overflow in one runtime and not in another.
constexpr double kLargestTerm = 1e12;
constexpr double kLargestHalfTerm = 100;

// These names are in lower case and without '_', so that the dialects share them.
constexpr std::string_view kUnrounded =
    "abs and batchtospacend broadcastto ceil checknumerics compress concat concatenation concatfromsequence concatv2 "
    "const constant constantofshape depthtospace dropout ensureshape equal expand expanddims fill flatten floor gather "
    "gatherelements gathernd gatherv2 greater greaterequal greaterorequal identity identityn isfinite isinf isnan "
    "less "
    "lessequal lessorequal logicaland logicalnot logicalor mirrorpad neg not notequal onehot or pack pad padv2 "
    "rank "
    "reshape reversev2 rint round scatternd select selectv2 sequenceat sequenceconstruct shape shapen size slice "
    "snapshot "
    "spacetobatchnd spacetodepth split splittosequence splitv squeeze stopgradient stridedslice tile transpose trilu "
    "unpack unsqueeze where xor zeroslike";
constexpr std::string_view kPicking =
    "argmax argmin clip clipbyvalue globalmaxpool hardmax max maximum maxpool maxpool2d maxpool3d maxpoolv2 min "
    "minimum reducemax reducemin relu relu0to1 relu6 relun1to1 resizenearestneighbor sign thresholdedrelu topk topkv2";

constexpr std::string_view kExactlyRounded =
    "add addv2 biasadd cast castlike dequantize dequantizelinear div inv mul quantize quantizelinear realdiv "
    "reciprocal "
    "sqrt square sub";

Latitude latitude_of(const Node& node) {
  std::string name;
  for (const char c : node.op().name) {
    if (c != '_') name += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  const auto* activation = std::get_if<std::string>(node.find_attribute("fused_activation_function"));
  const bool clamps = activation != nullptr && *activation != "NONE";
  if (is_among(name, kUnrounded)) return {Rounding::kNone, clamps};
  if (is_among(name, kPicking)) return {Rounding::kNone, true};

  if (is_among(name, kExactlyRounded)) return {Rounding::kExact, clamps};
  const auto mentions = [&name](std::string_view part) { return name.find(part) != std::string::npos; };
  const bool has_weights = mentions("conv") || mentions("norm");
  const bool sums = has_weights || mentions("matmul") || is_among(name, "addn einsum fullyconnected gemm mean sum");
  return {Rounding::kLoose, true, sums, has_weights || mentions("resize"), mentions("resize")};
}

/// Whether the failure says nothing against the graph. The evaluator may have given up, and a table that the graph
/// computes from constants may be undefined where nothing reads it.
bool is_excused(const Node& node, std::string_view message) {
  const auto mentions = [message](std::string_view phrase) { return message.find(phrase) != std::string_view::npos; };
  const auto is_constant = [](const Value* operand) { return operand == nullptr || operand->constant; };
  if (mentions("undefined") || mentions("not defined")) return std::ranges::all_of(node.operands(), is_constant);
  return mentions("not implemented") || mentions("not supported") || mentions("runtimes d") || mentions("to be exact");
}

/// A basic operation that makes such a number of others like it has not rounded.
bool is_short(double number) {
  int exponent = 0;
  const double digits = std::ldexp(std::frexp(number, &exponent), 8);
  return !std::isfinite(number) || (digits == std::floor(digits) && std::abs(exponent) <= 7);
}

bool is_short(const Datum& datum) {
  const Tensor& tensor = datum.tensor;
  if (!tensor || !is_float(tensor.dtype())) return true;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!is_short(tensor.number(i))) return false;
  }
  return bit_width(tensor.dtype()) >= 32;
}

struct Contents {
  bool has_nan = false;
  bool has_infinity = false;
  bool has_negative_zero = false;
  double largest_finite = 0;
};

Contents contents_of(std::span<const Datum> data) {
  Contents found;
  for (const Datum& datum : data) {
    for (int64_t i = 0; datum.tensor && is_float(datum.tensor.dtype()) && i < datum.tensor.size(); ++i) {
      const double number = datum.tensor.number(i);
      found.has_nan |= std::isnan(number);
      if (std::isfinite(number)) found.largest_finite = std::max(found.largest_finite, std::abs(number));
      found.has_infinity |= std::isinf(number);
      found.has_negative_zero |= number == 0 && std::signbit(number);
    }
  }
  return found;
}

/// Inputs that steer can ask for results of any size.
bool has_large_result(const Node& node, std::span<const Datum> operands) {
  int64_t limit = kLargestResult;
  for (const Datum& operand : operands) limit += operand.tensor ? operand.tensor.size() : 0;
  const auto is_large = [limit](const Type& type) { return product(type.extents().value_or(Extents())) > limit; };
  const auto is_known = [&](const Value* each) {
    return each == nullptr || (each->type.extents() && !is_large(each->type));
  };
  if (std::ranges::all_of(node.results(), is_known) || !node.bodies().empty()) return false;
  std::vector<Facts> facts(operands.size());
  std::vector<const Facts*> given(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (node.operand(i) != nullptr)
      given[i] = operands[i].tensor ? &(facts[i] = Facts::of(operands[i].tensor)) : node.operand(i);
  }
  Inference inference(node, given, true);
  node.op().infer(inference);
  return std::ranges::any_of(inference.results(), is_large, &Facts::type);
}

void add_outputs(const Datum& datum, const Value* source, Run& run) {
  if (datum.tensor) {
    run.outputs.push_back(datum.tensor);
    run.sources.push_back(source);
  } else if (datum.sequence) {
    for (const Datum& item : *datum.sequence) add_outputs(item, source, run);
  }
}

}  // namespace

Execution::Execution(const Graph& graph, bool any_rounding)
    : graph_(graph), any_rounding_(any_rounding), latitudes_(graph.model().node_id_limit()) {
  graph.for_each_node([this](const Node& node) {
    const Latitude latitude = latitudes_[node.id()] = latitude_of(node);
    is_uncertain_ |= rounds(latitude);
    leaves_zero_sign_ |= latitude.zero_sign;
  });
}

bool Execution::rounds(const Latitude& latitude) const {
  return latitude.rounding == Rounding::kLoose || (latitude.rounding == Rounding::kExact && any_rounding_);
}

double Execution::precision(DType dtype) const {
  return std::max(2 * epsilon_of(dtype), any_rounding_ ? kRelativeTolerance : kFinestPrecision);
}

Run Execution::run(const std::vector<Tensor>& inputs, Dice* noise) {
  run_ = {};
  noise_ = noise;
  data_.assign(graph_.model().value_id_limit(), {});
  for (size_t i = 0; i < inputs.size(); ++i) data_[graph_.inputs()[i]->id()] = {inputs[i]};
  const Contents contents = contents_of(data_);
  run_.has_non_finite = contents.has_nan || contents.has_infinity;
  for (const Value* constant : graph_.constants()) data_[constant->id()] = {constant->constant};
  for (Node& node : graph_) {
    try {
      run(node);
    } catch (const Error& error) {
      run_.failure = fmt::format("{}: {}", printable(operator_name(node)), error.what());
      run_.failed_to_reshape = node.op().has(Op::kReshapes);
      run_.is_inconclusive |= is_excused(node, error.what());
      return std::move(run_);
    }
  }
  for (const Value* output : graph_.outputs()) add_outputs(data_[output->id()], output, run_);
  return std::move(run_);
}

void Execution::run(Node& node) {
  std::vector<Datum> operands;
  operands.reserve(node.operands().size());
  for (const Value* operand : node.operands()) operands.push_back(operand != nullptr ? data_[operand->id()] : Datum{});
  if (can_evaluate(node) && has_large_result(node, operands)) fail("so large a result is not implemented");
  const Latitude& latitude = latitudes_[node.id()];
  const Contents before = contents_of(operands);
  const bool is_half = !operands.empty() && operands[0].tensor.dtype() == DType::kF16;
  run_.is_inconclusive |= latitude.overflow && before.largest_finite > (is_half ? kLargestHalfTerm : kLargestTerm);
  run_.is_inconclusive |= latitude.infinities && (before.has_nan || before.has_infinity);
  const bool is_blurred = noise_ != nullptr && rounds(latitude);
  const bool may_be_exact = is_blurred && latitude.rounding == Rounding::kExact &&
                            std::ranges::all_of(operands, [](const Datum& each) { return is_short(each); });
  if (is_blurred && !may_be_exact) blur_operands(node, latitude, operands);

  const bool is_plain = node.callee == nullptr && node.bodies().empty();
  std::vector<Datum> results = is_plain ? evaluate(node, std::move(operands))
                                        : run_node(node, [this](const Value& value) { return data_[value.id()]; });

  const Contents after = contents_of(results);
  run_.has_non_finite |= after.has_nan || after.has_infinity;
  run_.is_inconclusive |= latitude.infinities && after.has_infinity;
  run_.has_overflow |= after.has_infinity && !before.has_infinity;
  run_.has_negative_zero |= before.has_negative_zero || after.has_negative_zero;
  for (const Value* result : node.results()) {
    if (result == nullptr) continue;
    Datum& datum = data_[result->id()] = std::move(results[result->result_index()]);
    if (is_blurred && datum.tensor) blur(datum.tensor, *result, latitude, may_be_exact);
  }
}

/// Errors in the operands stand for those within the operator. Outside sums, a later one may be an exponent or a scale.
void Execution::blur_operands(const Node& node, const Latitude& latitude, std::vector<Datum>& operands) const {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].tensor || !is_float(operands[i].tensor.dtype())) continue;
    blur(operands[i].tensor, *node.operand(i), latitude, false);
    if (!latitude.overflow) return;
  }
}

void Execution::blur(Tensor& tensor, const Value& value, const Latitude& latitude, bool spares_short) const {
  const DType dtype = tensor.dtype();
  const bool holds_codes = any_rounding_ && value.type.quantization && stores_reals(dtype);
  if (!is_float(dtype) && !holds_codes) return;
  const double steps = dtype == DType::kI16 && latitude.rounding == Rounding::kLoose ? kWideSteps : 1;
  const Datum whole{tensor};
  const double floor = latitude.coordinates ? kCoordinateErrors * contents_of({&whole, 1}).largest_finite : 0;
  tensor = editable(tensor);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double sign = noise_->pick({1.0, -1.0});
    const double number = tensor.number(i);
    if (holds_codes) {
      tensor.set_number(i, number + sign * steps);
      if (tensor.number(i) != number + sign * steps) tensor.set_number(i, number);
    } else if (std::isfinite(number) && (number != 0 || floor > 0) && (!spares_short || !is_short(number))) {
      tensor.set_number(i, number + sign * noise_->real(0.5, 1) * precision(dtype) * std::max(std::abs(number), floor));
    }
  }
}

}  // namespace regraft::tester
