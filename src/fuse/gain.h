#pragma once

#include <optional>
#include <string>

#include "fuse/epilogue.h"

namespace regraft::fuse {

/// Why ONNX Runtime would run this product and epilogue no faster fused; nothing if fusing pays.
std::optional<std::string> why_no_gain(const Node& product, const Epilogue& epilogue);

}  // namespace regraft::fuse
