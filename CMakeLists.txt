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
  native/core/Batch.cpp
  native/core/Checks.cpp
  native/softmax/LogSumExp.cpp
  native/losses/MultiMarginLoss.cpp
  native/core/PlanLog.cpp
  native/core/Rows.cpp
  native/softmax/Softmax.cpp
  native/core/SumOfParts.cpp
  native/cpu/rows/TilePlan.cpp
  native/cuda/rows/RowPlan.cpp)
aten_ops_add_batch(aten_ops_objects Matrices.cpp
  native/combination/CombinationRoute.cpp
  native/core/Gemm.cpp
  native/combination/LinearCombination.cpp
  native/products/LogMatmul.cpp
  native/products/LogMatmulMarginal.cpp
  native/exp/MatrixExp.cpp
  native/core/MatrixProducts.cpp
  native/products/MaxMatmul.cpp
  native/products/ProductOperands.cpp
  native/combination/cuda/CombinationPlan.cpp
  native/products/cuda/ProductPlan.cpp
  native/exp/LargeExp.cpp)
aten_ops_add_batch(aten_ops_objects Chains.cpp
  native/chain/Chain.cpp
  native/chain/ChainPaths.cpp
  native/chain/Arguments.cpp
  native/chain/ChainPlan.cpp
  native/chain/Operands.cpp
  native/chain/Results.cpp
  native/chain/Run.cpp)
aten_ops_add_batch(aten_ops_objects Autograd.cpp
  registration/chain/ChainFormulas.cpp
  registration/chain/ChainPathsFormulas.cpp
  registration/combination/LinearCombinationFormulas.cpp
  registration/products/LogMatmulFormulas.cpp
  registration/softmax/LogSumExpFormulas.cpp
  registration/exp/MatrixExpFormulas.cpp
  registration/products/MaxMatmulFormulas.cpp
  registration/losses/MultiMarginLossFormulas.cpp
  registration/autograd/NotDifferentiable.cpp
  registration/softmax/SoftmaxFormulas.cpp)
aten_ops_add_batch(aten_ops_objects Registration.cpp
  aten_ops/aten_ops.cpp
  registration/Autocast.cpp
  registration/Backends.cpp
  registration/Schemas.cpp
  registration/overrides/Operators.cpp
  registration/Overrides.cpp)
if(ATEN_OPS_WITH_CUDA)
  set_source_files_properties(aten_ops/build_info.cpp
    PROPERTIES COMPILE_DEFINITIONS ATEN_OPS_WITH_CUDA)
  aten_ops_add_batch(aten_ops_objects CudaHost.cpp
    native/cuda/Capture.cpp
    native/cuda/Gemm.cpp
    registration/CudaKernels.cpp)
  aten_ops_add_batch(aten_ops_objects Softmax.cu
    native/softmax/cuda/LogSumExp.cu
    native/softmax/cuda/Softmax.cu
    native/softmax/cuda/SoftmaxBackward.cu)
  aten_ops_add_batch(aten_ops_objects Margin.cu
    native/losses/cuda/ClassSums.cu
    native/cuda/DeviceLimits.cu
    native/losses/cuda/MultiMarginLoss.cu
    native/losses/cuda/MultiMarginLossBackward.cu
    native/cuda/RowSum.cu)
  aten_ops_add_batch(aten_ops_objects LogMatmul.cu
    native/products/cuda/LogMatmul.cu
    native/products/cuda/LogMatmulBackward.cu
    native/products/cuda/Factors.cu
    native/products/cuda/TensorBackward.cu
    native/products/cuda/TensorForward.cu)
  aten_ops_add_batch(aten_ops_objects Matrices.cu
    native/products/cuda/MaxMatmul.cu
    native/products/cuda/MaxMatmulBackward.cu
    native/combination/cuda/InnerProducts.cu
    native/combination/cuda/LinearCombination.cu
    native/exp/cuda/LargeExp.cu
    native/exp/cuda/SmallExp.cu)
  aten_ops_add_batch(aten_ops_objects Chains.cu
    native/chain/cuda/Stage.cu
    native/chain/cuda/Sweep.cu)
endif()

# The internals, as the shared library and the tests link them.
add_library(aten_ops_internals INTERFACE)
target_sources(aten_ops_internals INTERFACE $<TARGET_OBJECTS:aten_ops_objects>)
target_link_libraries(aten_ops_internals INTERFACE aten_ops_options)
aten_ops_add_cpu_kernels(aten_ops_internals
  native/chain/cpu/StageKernel.cpp
  native/chain/cpu/SweepKernel.cpp
  native/losses/cpu/ClassSumsKernel.cpp
  native/combination/cpu/InnerProductsKernel.cpp
  native/cpu/CombineSlicesKernel.cpp
  native/products/cpu/LogMatmulBackwardKernel.cpp
  native/products/cpu/LogMatmulKernel.cpp
  native/softmax/cpu/LogSumExpKernel.cpp
  native/exp/cpu/MatrixExpKernel.cpp
  native/products/cpu/MaxMatmulKernel.cpp
  native/losses/cpu/MultiMarginLossKernel.cpp
  native/cpu/RowSumKernel.cpp
  native/softmax/cpu/SoftmaxBackwardKernel.cpp
  native/softmax/cpu/SoftmaxKernel.cpp
  registration/CpuKernels.cpp)
# The compiler vectorises these itself. It turns a condition into a blend only if nothing can trap.
set_source_files_properties(native/chain/cpu/StageKernel.cpp native/chain/cpu/SweepKernel.cpp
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
