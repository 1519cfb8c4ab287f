find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
# Optimizing the tests would triple the time that they take to compile.
target_compile_options(unit_tests PRIVATE -O0)
set_source_files_properties(unit/golden_test.cpp PROPERTIES
  COMPILE_DEFINITIONS REGRAFT_GOLDEN_DIR="${CMAKE_CURRENT_SOURCE_DIR}/golden")
target_link_libraries(unit_tests PRIVATE regraft_core GTest::gtest_main rapidcheck)
add_test(NAME unit COMMAND unit_tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")

add_executable(api_tests api_test.cpp)
target_compile_options(api_tests PRIVATE -O0)
target_link_libraries(api_tests PRIVATE regraft::regraft GTest::gtest_main)
add_test(NAME api COMMAND api_tests)
