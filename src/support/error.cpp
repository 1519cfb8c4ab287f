#include "support/error.h"

namespace regraft {

void fail_formatted(fmt::string_view format, fmt::format_args arguments) {
  throw Error(fmt::vformat(format, arguments));
}

}  // namespace regraft
