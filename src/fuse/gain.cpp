#include "fuse/gain.h"

#include <fmt/core.h>

#include <algorithm>

// The thresholds come from timing both forms in ONNX Runtime.

namespace regraft::fuse {
namespace {

using Kind = Argument::Kind;

/// Narrower products leave most of a tile empty.
constexpr int64_t kFewestColumns = 32;

/// Packing a right factor in each run pays from so many rows.
constexpr int64_t kFewestRowsToPack = 32;

/// A call of a custom operator costs a microsecond more, which one saved pass must make up for.
constexpr int64_t kFewestElements = 64 << 10;
constexpr int64_t kFewestWeights = 256 << 10;

bool is_at_least(Dim size, int64_t bound) { return less_equal(bound, size) == Answer::kYes; }

/// Also where the runtime will fold it first.
bool is_weight(const Value& value) {
  const Node* producer = value.producer();
  return value.constant || (producer != nullptr && std::ranges::all_of(producer->operands(), [](const Value* operand) {
                              return operand == nullptr || operand->constant;
                            }));
}

/// The steps that the runtime would run as passes of their own: all but copies, and a first scale and bias.
int64_t saved_passes(const Epilogue& epilogue) {
  const auto is_number = [](const Argument& argument) { return argument.kind == Kind::kNumber; };
  const auto is_bias = [&](const Argument& argument) {
    return is_number(argument) || (argument.kind == Kind::kOperand && epilogue.operands[argument.index]->constant);
  };
  int64_t passes = 0;
  bool has_bias = false;
  for (const auto& [op, arguments] : epilogue.program.steps) {
    if (op->name == "Identity" || op->name == "ToFloat") continue;
    if (passes == 0 && !has_bias) {
      if ((op->name == "Mul" || op->name == "Div") && std::ranges::any_of(arguments, is_number)) continue;
      has_bias = op->name == "Add" && std::ranges::any_of(arguments, is_bias);
      if (has_bias) continue;
    }
    ++passes;
  }
  return passes;
}

}  // namespace

std::optional<std::string> why_no_gain(const Node& product, const Epilogue& epilogue) {
  const int64_t passes = saved_passes(epilogue);
  if (passes == 0) return "the runtime applies a scale and a bias itself";
  const Shape& shape = *product.result()->type.shape;
  if (less(shape.back(), kFewestColumns) == Answer::kYes)
    return fmt::format("it has fewer than {} columns", kFewestColumns);
  const Value& right = *product.operand(1);
  if (!is_weight(right) && !is_at_least(shape.end()[-2], kFewestRowsToPack))
    return fmt::format("its right factor is not constant, and it may have fewer than {} rows", kFewestRowsToPack);
  if (passes == 1 && !is_at_least(element_count(shape), kFewestElements) &&
      !is_at_least(element_count(*right.type.shape), kFewestWeights))
    return "it may be small, and only one operator would join it";
  return std::nullopt;
}

}  // namespace regraft::fuse
