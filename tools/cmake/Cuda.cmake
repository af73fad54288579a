# Decides whether to build for CUDA and for which GPUs. Sets ATEN_OPS_WITH_CUDA and
# ATEN_OPS_ARCHITECTURES.

include("${CMAKE_CURRENT_LIST_DIR}/Architectures.cmake")

# TORCH_CUDA_ARCH_LIST, else CMake's own setting, else this machine's GPUs.
function(_aten_ops_choose_architectures result)
  if(NOT "$ENV{TORCH_CUDA_ARCH_LIST}" STREQUAL "" AND NOT TORCH_CUDA_ARCH_LIST)
    set(TORCH_CUDA_ARCH_LIST "$ENV{TORCH_CUDA_ARCH_LIST}")
  endif()
  if(TORCH_CUDA_ARCH_LIST)
    # Remembered for the times that the build tool reruns CMake in another environment.
    set(_ATEN_OPS_ARCH_LIST "${TORCH_CUDA_ARCH_LIST}" CACHE INTERNAL "")
  endif()
  if(NOT _ATEN_OPS_ARCH_LIST AND CMAKE_CUDA_ARCHITECTURES)
    set(${result} "${CMAKE_CUDA_ARCHITECTURES}" PARENT_SCOPE)
    return()
  elseif(NOT _ATEN_OPS_ARCH_LIST)
    set(_ATEN_OPS_ARCH_LIST native)
  endif()
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    OUTPUT_VARIABLE present ERROR_QUIET)
  # It reports a failure in words.
  string(REPLACE "\n" ";" present "${present}")
  list(FILTER present INCLUDE REGEX "^[0-9]+\\.[0-9]$")
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --list-gpu-arch OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+" known "${known}")
  aten_ops_read_architectures(${result} "${_ATEN_OPS_ARCH_LIST}" "${present}" "${known}")
  return(PROPAGATE ${result})
endfunction()

set(ATEN_OPS_WITH_CUDA OFF)
set(obstacle "")
if(NOT ATEN_OPS_CUDA)
  set(obstacle "ATEN_OPS_CUDA is ${ATEN_OPS_CUDA}")
elseif(EXISTS "${ATEN_OPS_TORCH_ROOT}/lib/libtorch_hip.so")
  set(obstacle "this libtorch is a ROCm build, and aten_ops has no kernels for AMD GPUs")
elseif(NOT ATEN_OPS_TORCH_CUDA)
  set(obstacle "this libtorch is a CPU build")
else()
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc
    HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(CMAKE_CUDA_COMPILER)
    execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --version OUTPUT_VARIABLE banner ERROR_QUIET)
    _aten_ops_choose_architectures(architectures)
  endif()
  if(NOT CMAKE_CUDA_COMPILER)
    set(obstacle "nvcc is not on PATH, in CUDA_HOME or in /usr/local/cuda")
  elseif(NOT banner MATCHES "release ${ATEN_OPS_TORCH_CUDA}\\.")
    set(obstacle "libtorch needs CUDA ${ATEN_OPS_TORCH_CUDA}, which ${CMAKE_CUDA_COMPILER} is not")
  elseif(banner MATCHES "release (12\\.[0-5]),")
    message(FATAL_ERROR "aten_ops: the CUDA kernels need nvcc 12.6 or later, and "
      "${CMAKE_CUDA_COMPILER} is ${CMAKE_MATCH_1}. Name a later one with CMAKE_CUDA_COMPILER, or "
      "set ATEN_OPS_CUDA=OFF for the CPU kernels alone.")
  elseif(NOT architectures)
    set(obstacle "no GPU architecture is 8.0 or later")
  endif()
endif()

set(summary "aten_ops: libtorch ${ATEN_OPS_TORCH_VERSION} in ${ATEN_OPS_TORCH_ROOT}")
if(NOT obstacle)
  set(ATEN_OPS_WITH_CUDA ON)
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}")
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)  # CompileOptions.cmake links it
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  set(CMAKE_CUDA_STANDARD 20)
  if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
    # CMake learns this flag in 3.25.2, and Debian 12 ships 3.25.1.
    set(CMAKE_CUDA_STANDARD 17)
    set(CMAKE_CUDA17_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA17_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
  # In the notation of TORCH_CUDA_ARCH_LIST, for messages.
  list(TRANSFORM architectures REPLACE "^([0-9]+)([0-9][af]?)(-virtual)?$" "\\1.\\2+PTX")
  list(TRANSFORM architectures REPLACE "^([0-9]+)([0-9][af]?)-real$" "\\1.\\2")
  list(JOIN architectures " " ATEN_OPS_ARCHITECTURES)
  message(STATUS "${summary}; CUDA kernels for ${ATEN_OPS_ARCHITECTURES}")
elseif(ATEN_OPS_CUDA AND NOT ATEN_OPS_CUDA STREQUAL "AUTO")
  message(FATAL_ERROR "aten_ops: ATEN_OPS_CUDA is ON, but ${obstacle}.")
else()
  message(STATUS "${summary}; CPU kernels only, as ${obstacle}")
endif()
