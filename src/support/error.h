#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace regraft {

/// Bad input or usage. The message is complete and ready to show to the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void fail_formatted(fmt::string_view format, fmt::format_args arguments);

/// Throws an `Error`.
template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... arguments) {
  fail_formatted(format, fmt::make_format_args(arguments...));
}

}  // namespace regraft
