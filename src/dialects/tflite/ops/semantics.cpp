#include "dialects/tflite/ops/semantics.h"

#include <algorithm>

#include "dialects/tflite/ops/layers.h"
#include "dialects/tflite/ops/quantized/kernels.h"
#include "support/error.h"

namespace regraft::tfl {
namespace {

using namespace meanings;

constexpr std::string_view kActivation = "fused_activation_function";

const Glossary& glossary() {
  static const Glossary kGlossary(&Meaning::tfl, {layer_meanings(), recurrent_meanings()});
  return kGlossary;
}

/// The runtime computes with wider integers as they are, whatever their quantization.
bool holds_codes(const Value* value) {
  return value != nullptr && value->type.quantization && is_integer(value->type.dtype) &&
         bit_width(value->type.dtype) <= 16;
}

bool touches_codes(const Node& node) {
  return std::ranges::any_of(node.operands(), holds_codes) || std::ranges::any_of(node.results(), holds_codes);
}

bool needs_kernel(const Meaning& meaning) {
  return meaning.on_codes == OnCodes::kComputes || meaning.on_codes == OnCodes::kKeepsScale;
}

/// Null if there is none. That of a layer with a state works inside it.
const std::string* final_activation(const Node& node) {
  const auto* name = std::get_if<std::string>(node.find_attribute(kActivation));
  return name == nullptr || *name == "NONE" || node.op().effect != Effect::kPure ? nullptr : name;
}

void compose(const Meaning& meaning, Composer& call) {
  meaning.compose(call);
  const std::string* activation = final_activation(call.node());
  if (activation != nullptr && call.result_count() > 0) {
    call.results()[0] = activated(call, call.results()[0], *activation);
  }
}

/// Arithmetic on quantized tensors has the shapes that it has on the floats that they stand for.
void infer_as_floats(const Meaning& meaning, Inference& call) {
  const Node& node = call.node();
  std::vector<Facts> floats(call.operand_count());
  std::vector<const Facts*> operands(floats.size());
  for (size_t i = 0; i < floats.size(); ++i) {
    if (!call.has_operand(i)) continue;
    const bool is_data = holds_codes(node.operand(i)) || (i == meaning.data && bit_width(call.dtype(i)) <= 16);
    operands[i] = is_data ? &(floats[i] = described(DType::kF32, call.shape(i))) : &call.operand(i);
  }
  Composer composer(node, operands, false);
  meaning.compose(composer);
  call.results() = std::move(composer.results());
  if (call.result_count() > 0 && call.results()[0].type.dtype == DType::kF32) {
    call.results()[0].type.dtype = composer.chosen_dtype({}, call.dtype(meaning.data));
  }
}

void infer_builtin(Inference& call) {
  const Node& node = call.node();
  const Meaning& meaning = glossary()[node.op().name];
  if (!touches_codes(node)) return infer_by([&](Composer& steps) { compose(meaning, steps); }, call);
  if (needs_kernel(meaning)) {
    infer_as_floats(meaning, call);
  } else {
    infer_by([&](Composer& steps) { meaning.compose(steps); }, call);
  }
  if (meaning.on_codes == OnCodes::kIgnores) return;
  const Value* data = node.operand(meaning.data);
  const bool passes_on =
      meaning.on_codes != OnCodes::kComputes && holds_codes(data) && data->type.quantization->scales.size() == 1;
  for (Facts& result : call.results()) {
    result.elements.reset();
    if (passes_on && result.type.dtype == data->type.dtype) result.type.quantization = data->type.quantization;
  }
}

void evaluate_builtin(Evaluation& call) {
  const Node& node = call.node();
  const Meaning& meaning = glossary()[node.op().name];
  const bool converts = node.op().has(Op::kQuantizes) && meaning.on_codes == OnCodes::kIgnores;
  if (converts || touches_codes(node)) {
    const bool is_hybrid = !converts && !holds_codes(node.operand(meaning.data));
    if (const auto kernel = is_hybrid ? nullptr : quantized_kernel(node.op().name)) return kernel(call);
    if (needs_kernel(meaning) || final_activation(node) != nullptr) {
      fail("{} is not implemented", is_hybrid ? "mixing quantized and other tensors" : "its quantized form");
    }
  }
  evaluate_by([&](Composer& steps) { compose(meaning, steps); }, call);
  const Tensor& result = call.results().empty() ? Tensor() : call.results()[0].tensor;
  const DType wanted = call.has_result(0) ? node.result()->type.dtype : DType::kUnknown;
  if (result && wanted != DType::kUnknown && wanted != result.dtype()) {
    fail("making {} of {} is not implemented", to_string(wanted), to_string(result.dtype()));
  }
}

}  // namespace

std::vector<Semantics> semantics() { return glossary().semantics(infer_builtin, evaluate_builtin); }

}  // namespace regraft::tfl
