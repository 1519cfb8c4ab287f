#include "fuse/gain.h"

namespace regraft::fuse {

std::optional<std::string> why_no_gain(const Node&, const Epilogue&) { return std::nullopt; }

}  // namespace regraft::fuse
