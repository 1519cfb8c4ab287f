add_executable(regraft_fuzz targets.cpp)
target_link_libraries(regraft_fuzz PRIVATE regraft_core)
target_link_options(regraft_fuzz PRIVATE -fsanitize=fuzzer)

target_precompile_headers(regraft_core PRIVATE <algorithm> <cmath> <functional> <map> <memory> <numeric> <optional>
  <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector> <fmt/format.h>)
