#pragma once

#include <string>

namespace regraft::cli {

/// "PATH: " once a model is being worked on, for the failures that carry no message of ours.
inline std::string subject;

}  // namespace regraft::cli
