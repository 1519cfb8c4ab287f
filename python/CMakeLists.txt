find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${binding_sources})
target_compile_options(nanobind-static PRIVATE -w -O1)
target_compile_definitions(_core PRIVATE REGRAFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE regraft_core)
# Keeps our copies of zlib and xxHash from meeting those of other modules.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

if(SKBUILD)
  install(TARGETS _core DESTINATION regraft)
  install(TARGETS regraft DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

# The package, importable from this folder of the build.
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY regraft)
file(GLOB package_parts CONFIGURE_DEPENDS regraft/*.py regraft/ops regraft/pattern)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/regraft)
foreach(part IN LISTS package_parts)
  cmake_path(GET part FILENAME name)
  file(CREATE_LINK ${part} ${CMAKE_CURRENT_BINARY_DIR}/regraft/${name} SYMBOLIC)
endforeach()
