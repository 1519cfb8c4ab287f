# The library needs ONNX Runtime's C header alone, and loads into the header's release and all later ones.
set(fetched ${PROJECT_BINARY_DIR}/onnxruntime)
macro(find_headers)
  find_path(ONNXRUNTIME_HEADERS onnxruntime_c_api.h HINTS ${fetched}/include
    PATH_SUFFIXES onnxruntime onnxruntime/core/session)
endmacro()

find_headers()
if(NOT ONNXRUNTIME_HEADERS AND EXISTS "${Python_EXECUTABLE}")
  execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/conda_install.py ${fetched}
    "onnxruntime-cpp ==1.20.1 *_cpu" --only onnxruntime-cpp)
  find_headers()
endif()
if(NOT ONNXRUNTIME_HEADERS)
  message(WARNING "libregraft_ort.so is not built: set ONNXRUNTIME_HEADERS to the folder of onnxruntime_c_api.h")
  return()
endif()

add_library(regraft_ort MODULE library.cpp)
set_target_properties(regraft_ort PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(regraft_ort SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
target_link_libraries(regraft_ort PRIVATE regraft_core)
# The runtime's threads keep buffers whose destructors are in the library, so it must never be unloaded.
target_link_options(regraft_ort PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete LINKER:-z,defs)
if(SKBUILD)
  install(TARGETS regraft_ort DESTINATION regraft)
  return()
endif()
install(TARGETS regraft_ort DESTINATION ${CMAKE_INSTALL_LIBDIR})
if(REGRAFT_PYTHON)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/libregraft_ort.so ${PROJECT_BINARY_DIR}/python/regraft/libregraft_ort.so SYMBOLIC)
endif()
