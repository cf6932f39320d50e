cmake_minimum_required(VERSION 3.25)
project(dlac VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Compiles ONNX models to NVDLA loadables and to self-contained C")

option(DLAC_BUILD_TESTS "Build the test suite" ON)
option(DLAC_QUICK "Optimise only the kernels and the simulator, for a short wait after each edit" OFF)
set(DLAC_SHARED_DIR "" CACHE PATH "Folder of outside test data; tests that need it skip without it")
set(DLAC_ONNXRUNTIME_PYTHON "" CACHE FILEPATH "A Python with ONNX Runtime; tests that need it skip without it")
set(DLAC_SANITIZE "" CACHE STRING "What to pass to -fsanitize")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Components.cmake)
include(cmake/InstallFolders.cmake)

set(folders lib nvdla-sim targets api tools compat/onnc compat/nvdla_compiler python benchmarks)
if(DLAC_BUILD_TESTS)
  include(cmake/Testing.cmake)
  list(APPEND folders tests)
endif()
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()
include(cmake/Install.cmake)

add_custom_target(check-layers ALL
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)
