cmake_minimum_required(VERSION 3.25)
project(aten_ops VERSION 0.2.0 LANGUAGES CXX)

set(ATEN_OPS_CUDA AUTO CACHE STRING "Build the CUDA kernels: AUTO, ON or OFF")
set_property(CACHE ATEN_OPS_CUDA PROPERTY STRINGS AUTO ON OFF)
option(ATEN_OPS_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(ATEN_OPS_BUILD_TESTS "Build the tests" OFF)
option(ATEN_OPS_BATCHES "Compile related files as one, for a quicker clean build" ON)
option(ATEN_OPS_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
endif()
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  # For this directory only: a parent project that names no build type still gets fast kernels.
  set(CMAKE_BUILD_TYPE Release)
endif()

include(tools/cmake/LibTorch.cmake)
if(SKBUILD)
  include(tools/cmake/Wheel.cmake)
endif()
aten_ops_find_libtorch()
include(tools/cmake/Cuda.cmake)
include(tools/cmake/CompileOptions.cmake)

# Everything but the CPU kernels, which are compiled once per instruction set.
add_library(aten_ops_objects OBJECT aten_ops/build_info.cpp)
target_link_libraries(aten_ops_objects PUBLIC aten_ops_options)
# Host code has no loops that -O3 would speed up, and device code is optimised apart from this.
target_compile_options(aten_ops_objects PRIVATE
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:Release>>:-O2>)
string(REPLACE -O3 -O2 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")
target_precompile_headers(aten_ops_objects PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:<ATen/TensorOperators.h$<ANGLE-R>>"
  "$<$<COMPILE_LANGUAGE:CXX>:<ATen/core/dispatch/Dispatcher.h$<ANGLE-R>>"
  "$<$<COMPILE_LANGUAGE:CXX>:<torch/csrc/autograd/functions/utils.h$<ANGLE-R>>"
  "$<$<COMPILE_LANGUAGE:CXX>:<torch/library.h$<ANGLE-R>>")
if(ATEN_OPS_WITH_CUDA)
  set_source_files_properties(aten_ops/build_info.cpp
    PROPERTIES COMPILE_DEFINITIONS ATEN_OPS_WITH_CUDA)
endif()
set_source_files_properties(aten_ops/build_info.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# The internals, as the shared library and the tests link them.
add_library(aten_ops_internals INTERFACE)
target_sources(aten_ops_internals INTERFACE $<TARGET_OBJECTS:aten_ops_objects>)
target_link_libraries(aten_ops_internals INTERFACE aten_ops_options)
include(tools/cmake/CpuCapabilities.cmake)
include(tools/cmake/Families.cmake)

add_library(aten_ops SHARED)
add_library(aten_ops::aten_ops ALIAS aten_ops)
target_link_libraries(aten_ops PUBLIC aten_ops::libtorch PRIVATE aten_ops_internals)
include(tools/cmake/Package.cmake)

if(ATEN_OPS_BUILD_EXAMPLES)
  add_subdirectory(tools/examples)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(tools/cmake/Python.cmake)
  add_subdirectory(tools/benchmarks)
endif()
if(ATEN_OPS_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
