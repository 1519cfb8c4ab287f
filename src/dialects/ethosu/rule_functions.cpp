#include "dialects/ethosu/ethosu.h"
#include "dialects/ethosu/kernel_data.h"
#include "kernels/fixed_functions.h"
#include "lang/functions.h"
#include "support/error.h"

namespace regraft::ethosu {
namespace {

constexpr Term::Unknown kUnknown;
constexpr int64_t kSegments = 512;
constexpr int64_t kSegmentLength = 128;

/// NaN if the term is no known number.
double real_of(const Term& term) { return term.to_real().value_or(NAN); }

/// The integers of a constant or a list; empty if they are not known.
std::vector<int64_t> integers_of(const Term& term) {
  const Tensor tensor = term.value() != nullptr ? term.value()->constant : term.to_tensor(DType::kI64);
  if (!tensor || !is_integer(tensor.dtype())) return {};
  if (tensor.dtype() != DType::kI32) return tensor.integers();
  const Tensor loaded = tensor.loaded();
  return {loaded.values<int32_t>().begin(), loaded.values<int32_t>().end()};
}

std::optional<kernels::FixedScale> fitted(double real, bool narrows) {
  if (!std::isfinite(real) || real < 0) return std::nullopt;
  const kernels::FixedScale scale =
      narrows ? kernels::narrowed(kernels::fixed_scale(real)) : kernels::fixed_scale(real);
  return scale.shift >= 0 ? std::optional(scale) : std::nullopt;
}

Term fixed_point(Arguments arguments, FunctionContext& /*context*/) {
  const auto scale = fitted(real_of(arguments[0]), false);
  return scale ? Term::of(Shape{scale->multiplier, scale->shift}) : Term(kUnknown);
}

/// Unlike a condition on `zero_points`, it makes no list with an item for each channel.
Term is_symmetric(Arguments arguments, FunctionContext& /*context*/) {
  const Quantization* quantization = arguments[0].require_value().type.quantization.get();
  return quantization != nullptr && std::ranges::all_of(quantization->zero_points, std::logical_not());
}

std::vector<float> scales_of(const Term& term) {
  if (term.value() == nullptr) return {static_cast<float>(real_of(term))};
  const Quantization* quantization = term.value()->type.quantization.get();
  return quantization != nullptr ? quantization->scales : std::vector<float>();
}

/// From the biases, the weights or their one scale, the input's scale, the result's, and the bits of a multiplier.
Term scale_bias(Arguments arguments, FunctionContext& context) {
  const std::vector<int64_t> biases = integers_of(arguments[0]);
  const std::vector<float> scales = scales_of(arguments[1]);
  if (biases.empty() || (scales.size() != 1 && scales.size() != biases.size())) return kUnknown;
  const double input = real_of(arguments[2]);
  const double output = real_of(arguments[3]);
  const bool narrows = arguments[4].to_integer() == 16;
  Tensor records = Tensor::allocate(DType::kU8, {std::ssize(biases), ScaleBias::kBytes});
  const std::span<std::byte> bytes = records.mutable_bytes();
  for (size_t channel = 0; channel < biases.size(); ++channel) {
    const auto scale = fitted(input * scales[scales.size() == 1 ? 0 : channel] / output, narrows);
    const int64_t bias = biases[channel];
    if (!scale || bias < -ScaleBias::kBiasLimit || bias >= ScaleBias::kBiasLimit) return kUnknown;
    ScaleBias{bias, *scale}.write(bytes, static_cast<int64_t>(channel));
  }
  return &context.graph().make_constant(std::move(records));
}

/// The words of an int16 table. Unknown if a rise does not fit its half of a word.
Term table_of(const kernels::Segments& segments, FunctionContext& context) {
  std::vector<int32_t> words;
  for (size_t i = 0; i < kSegments; ++i) {
    const int64_t word = (int64_t{segments.ends[i + 1]} - segments.ends[i]) * 65536 + segments.ends[i];
    if (!std::in_range<int32_t>(word)) return kUnknown;
    words.push_back(static_cast<int32_t>(word));
  }
  return &context.graph().make_constant(Tensor::of({kSegments}, words));
}

/// The table that gives these results for the 65536 inputs, if there is one.
Term line_segments(Arguments arguments, FunctionContext& context) {
  const std::vector<int64_t> results = integers_of(arguments[0]);
  if (std::ssize(results) != kSegments * kSegmentLength) return kUnknown;
  kernels::Segments segments{};
  for (size_t i = 0; i < kSegments; ++i) segments.ends[i] = static_cast<int16_t>(results[i * kSegmentLength]);
  // The last end lies one step past the inputs.
  const int64_t start = segments.ends[kSegments - 1];
  const int64_t guess = start + (results.back() - start) * kSegmentLength / (kSegmentLength - 1);
  for (int64_t end = guess - 2; end <= guess + 2; ++end) {
    segments.ends[kSegments] = static_cast<int16_t>(std::clamp<int64_t>(end, INT16_MIN, INT16_MAX));
    int32_t input = INT16_MIN;
    if (std::ranges::all_of(results, [&](int64_t result) { return segments(input++) == result; }))
      return table_of(segments, context);
  }
  return kUnknown;
}

/// From the largest distance below a row's maximum to none.
Term softmax_exponentials(Arguments arguments, FunctionContext& context) {
  const double step = real_of(arguments[0]);
  if (!std::isfinite(step) || step < 0x1p-26) return kUnknown;
  const std::array<int32_t, 256> powers = kernels::softmax_exponentials(step);
  return &context.graph().make_constant(Tensor::of({std::ssize(powers)}, std::vector(powers.rbegin(), powers.rend())));
}

Term softmax_segments(Arguments arguments, FunctionContext& context) {
  const std::string& curve = arguments[0].require_string();
  if (curve != "exp" && curve != "reciprocal") fail(R"(expected "exp" or "reciprocal")");
  return table_of(curve == "exp" ? kernels::softmax_exponential() : kernels::softmax_reciprocal(), context);
}

constexpr BuiltinFunction kFunctions[] = {
    {"fixed_point", 1, 1, fixed_point},
    {"is_symmetric", 1, 1, is_symmetric},
    {"scale_bias", 5, 5, scale_bias},
    {"line_segments", 1, 1, line_segments},
    {"softmax_exponentials", 1, 1, softmax_exponentials},
    {"softmax_segments", 1, 1, softmax_segments},
};

}  // namespace

std::span<const BuiltinFunction> rule_functions() { return kFunctions; }

}  // namespace regraft::ethosu
