# libregraft.so, and what `cmake --install` puts beside it for find_package(regraft).
include(CMakePackageConfigHelpers)

add_library(regraft_library SHARED regraft.cpp)
add_library(regraft::regraft ALIAS regraft_library)
set_target_properties(regraft_library PROPERTIES
  OUTPUT_NAME regraft EXPORT_NAME regraft LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(regraft_library PUBLIC cxx_std_20)
target_include_directories(regraft_library PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(regraft_library PRIVATE regraft_core)
target_link_options(regraft_library PRIVATE LINKER:--exclude-libs,ALL)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/regraft)
write_basic_package_version_file(regraftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS regraft)
install(TARGETS regraft_library EXPORT regraft)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/regraft TYPE INCLUDE)
install(EXPORT regraft NAMESPACE regraft:: FILE regraftConfig.cmake DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/regraftConfigVersion.cmake DESTINATION ${package_dir})
