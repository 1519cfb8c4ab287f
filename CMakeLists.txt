cmake_minimum_required(VERSION 3.25)
project(regraft VERSION 0.1.0 LANGUAGES CXX)

option(REGRAFT_TESTS "Build the C++ tests" OFF)
option(REGRAFT_FUZZ "Build the libFuzzer targets; needs Clang" OFF)
option(REGRAFT_PYTHON "Build the Python module; Python_EXECUTABLE must have nanobind" OFF)
# The default follows the compiler and not the preset, so that the presets share their objects.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  set(is_tested_compiler ON)
endif()
option(REGRAFT_WERROR "Treat warnings as errors" ${is_tested_compiler})
option(REGRAFT_ORT "Build libregraft_ort.so; a Python_EXECUTABLE with py-rattler fetches its header" ON)
option(REGRAFT_STATIC "Link the program statically" ON)

include(GNUInstallDirs)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

# A folded constant must not depend on whether the compiler fuses a multiply and an add.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 raises these falsely inside std::string and std::optional (bugs 105329 and 80635).
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()
if(REGRAFT_WERROR)
  add_compile_options(-Werror)
endif()

# Nothing is linked as a shared library: loading one takes longer than optimizing a small model.
find_path(FMT_HEADERS fmt/core.h REQUIRED)
find_path(HIGHWAY_HEADERS hwy/highway.h REQUIRED)
find_package(Threads REQUIRED)
find_library(XXHASH NAMES libxxhash.a xxhash REQUIRED)
find_library(ZLIB NAMES libz.a z REQUIRED)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "/src/(api|cli|fuse/ort)/[^/]*$")
file(GLOB_RECURSE packs CONFIGURE_DEPENDS rules/*.rules)
add_custom_command(OUTPUT shipped_packs.cpp
  COMMAND ${CMAKE_COMMAND} -DRULES_DIR=${PROJECT_SOURCE_DIR}/rules -DOUTPUT=shipped_packs.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_packs.cmake
  DEPENDS ${packs} cmake/embed_packs.cmake VERBATIM)

# The minified script lacks the notices of the libraries that it bundles.
find_file(DAGRE_JS dagre.js
  PATHS /usr/lib/python3/dist-packages/xstatic/pkg/dagre/data DOC "The layout library of --html, as one script")
find_file(DAGRE_LICENSE copyright
  PATHS /usr/share/doc/python3-xstatic-dagre NO_DEFAULT_PATH DOC "Its licence, which each page carries")
if(NOT DAGRE_JS OR NOT DAGRE_LICENSE)
  message(WARNING "Building without --html: install python3-xstatic-dagre, or set DAGRE_JS and DAGRE_LICENSE")
endif()
file(GLOB page_files CONFIGURE_DEPENDS src/diff/page/*)
add_custom_command(OUTPUT page_template.cpp
  COMMAND ${CMAKE_COMMAND} -DPAGE_DIR=${PROJECT_SOURCE_DIR}/src/diff/page -DDAGRE_JS=${DAGRE_JS}
          -DDAGRE_LICENSE=${DAGRE_LICENSE} -DOUTPUT=page_template.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake
  DEPENDS ${page_files} cmake/embed_page.cmake VERBATIM)

add_library(regraft_core STATIC ${library_sources} page_template.cpp shipped_packs.cpp)
target_include_directories(regraft_core PUBLIC src)
target_include_directories(regraft_core SYSTEM PUBLIC ${FMT_HEADERS} PRIVATE ${HIGHWAY_HEADERS})
target_link_libraries(regraft_core PRIVATE ${XXHASH} ${ZLIB} Threads::Threads)

file(GLOB program_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_executable(regraft ${program_sources})
target_link_libraries(regraft PRIVATE regraft_core)
# CLI11 is slow to compile at -O2, and gains nothing from it.
set_source_files_properties(src/cli/command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS REGRAFT_VERSION="${PROJECT_VERSION}")
if(REGRAFT_STATIC)
  target_link_options(regraft PRIVATE -static)
endif()

if(NOT SKBUILD AND NOT REGRAFT_FUZZ)
  add_subdirectory(src/api)
endif()

if(REGRAFT_PYTHON)
  add_subdirectory(python)
endif()

if(REGRAFT_ORT)
  add_subdirectory(src/fuse/ort)
endif()

if(REGRAFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(REGRAFT_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
