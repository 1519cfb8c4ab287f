#include "dialects/onnx/ops/disputes.h"

#include "ir/inference.h"

namespace regraft::onnx {

bool counts_overhang(const Node& pool) {
  const Call call(pool);
  const auto is_set = [&call](const char* name) { return call.has_attribute(name) && call.int_attribute(name) != 0; };
  return is_set("ceil_mode") && is_set("count_include_pad") && !call.has_attribute("pads");
}

bool runtime_disagrees(const Node& node) {
  const std::string& name = node.op().name;
  if (name == "AveragePool") return counts_overhang(node);
  // The runtime masks the scores with the lowest float instead of -inf, and rounds f16 at other steps.
  if (name == "Attention") return node.result(3) != nullptr || node.result()->type.dtype == DType::kF16;
  // It loses values that are small beside the others.
  return name == "DFT" || name == "STFT" || name == "LogSoftmax" || name == "SoftmaxCrossEntropyLoss";
}

}  // namespace regraft::onnx
