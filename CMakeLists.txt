cmake_minimum_required(VERSION 3.25)
project(aten_ops VERSION 0.1.0 LANGUAGES CXX)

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
include(tools/cmake/Batches.cmake)
include(tools/cmake/CpuCapabilities.cmake)

# Everything but the CPU kernels, which are compiled once per instruction set.
add_library(aten_ops_objects OBJECT aten_ops/build_info.cpp)
target_link_libraries(aten_ops_objects PUBLIC aten_ops_options)
aten_ops_add_batch(aten_ops_objects Rows.cpp
  dispatch/Stubs.cpp
  native/Batch.cpp
  native/Checks.cpp
  native/LogSumExp.cpp
  native/MultiMarginLoss.cpp
  native/PlanLog.cpp
  native/Rows.cpp
  native/Softmax.cpp
  native/SumOfParts.cpp
  native/cpu/rows/TilePlan.cpp
  native/cuda/rows/RowPlan.cpp)
aten_ops_add_batch(aten_ops_objects Matrices.cpp
  native/CombinationRoute.cpp
  native/Gemm.cpp
  native/LinearCombination.cpp
  native/LogMatmul.cpp
  native/LogMatmulMarginal.cpp
  native/MatrixExp.cpp
  native/MatrixProducts.cpp
  native/MaxMatmul.cpp
  native/ProductOperands.cpp
  native/cuda/combination/CombinationPlan.cpp
  native/cuda/products/ProductPlan.cpp
  native/exp/LargeExp.cpp)
aten_ops_add_batch(aten_ops_objects Chains.cpp
  native/Chain.cpp
  native/ChainPaths.cpp
  native/chain/Arguments.cpp
  native/chain/ChainPlan.cpp
  native/chain/Operands.cpp
  native/chain/Results.cpp
  native/chain/Run.cpp)
aten_ops_add_batch(aten_ops_objects Autograd.cpp
  registration/autograd/Chain.cpp
  registration/autograd/ChainPaths.cpp
  registration/autograd/LinearCombination.cpp
  registration/autograd/LogMatmul.cpp
  registration/autograd/LogSumExp.cpp
  registration/autograd/MatrixExp.cpp
  registration/autograd/MaxMatmul.cpp
  registration/autograd/MultiMarginLoss.cpp
  registration/autograd/NotDifferentiable.cpp
  registration/autograd/Softmax.cpp)
aten_ops_add_batch(aten_ops_objects Registration.cpp
  aten_ops/aten_ops.cpp
  registration/Autocast.cpp
  registration/Backends.cpp
  registration/Schemas.cpp
  registration/overrides/Operators.cpp
  registration/overrides/Switch.cpp)
if(ATEN_OPS_WITH_CUDA)
  set_source_files_properties(aten_ops/build_info.cpp
    PROPERTIES COMPILE_DEFINITIONS ATEN_OPS_WITH_CUDA)
  aten_ops_add_batch(aten_ops_objects CudaHost.cpp
    native/cuda/Capture.cpp
    native/cuda/Gemm.cpp
    registration/CudaKernels.cpp)
  aten_ops_add_batch(aten_ops_objects Softmax.cu
    native/cuda/LogSumExp.cu
    native/cuda/Softmax.cu
    native/cuda/SoftmaxBackward.cu)
  aten_ops_add_batch(aten_ops_objects Margin.cu
    native/cuda/ClassSums.cu
    native/cuda/DeviceLimits.cu
    native/cuda/MultiMarginLoss.cu
    native/cuda/MultiMarginLossBackward.cu
    native/cuda/RowSum.cu)
  aten_ops_add_batch(aten_ops_objects LogMatmul.cu
    native/cuda/LogMatmul.cu
    native/cuda/LogMatmulBackward.cu
    native/cuda/products/Factors.cu
    native/cuda/products/TensorBackward.cu
    native/cuda/products/TensorForward.cu)
  aten_ops_add_batch(aten_ops_objects Matrices.cu
    native/cuda/MaxMatmul.cu
    native/cuda/MaxMatmulBackward.cu
    native/cuda/combination/InnerProducts.cu
    native/cuda/combination/LinearCombination.cu
    native/cuda/exp/LargeExp.cu
    native/cuda/exp/SmallExp.cu)
  aten_ops_add_batch(aten_ops_objects Chains.cu
    native/cuda/chain/Stage.cu
    native/cuda/chain/Sweep.cu)
endif()

# The internals, as the shared library and the tests link them.
add_library(aten_ops_internals INTERFACE)
target_sources(aten_ops_internals INTERFACE $<TARGET_OBJECTS:aten_ops_objects>)
target_link_libraries(aten_ops_internals INTERFACE aten_ops_options)
aten_ops_add_cpu_kernels(aten_ops_internals
  native/cpu/ChainStageKernel.cpp
  native/cpu/ChainSweepKernel.cpp
  native/cpu/ClassSumsKernel.cpp
  native/cpu/InnerProductsKernel.cpp
  native/cpu/LinearCombinationKernel.cpp
  native/cpu/LogMatmulBackwardKernel.cpp
  native/cpu/LogMatmulKernel.cpp
  native/cpu/LogSumExpKernel.cpp
  native/cpu/MatrixExpKernel.cpp
  native/cpu/MaxMatmulKernel.cpp
  native/cpu/MultiMarginLossKernel.cpp
  native/cpu/RowSumKernel.cpp
  native/cpu/SoftmaxBackwardKernel.cpp
  native/cpu/SoftmaxKernel.cpp
  registration/CpuKernels.cpp)
# The compiler vectorises these itself. It turns a condition into a blend only if nothing can trap.
set_source_files_properties(native/cpu/ChainStageKernel.cpp native/cpu/ChainSweepKernel.cpp
  PROPERTIES COMPILE_OPTIONS
  "-fopenmp-simd;-fno-trapping-math;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")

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
