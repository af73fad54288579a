# aten_ops_warnings: for all of our code. aten_ops_options: for code that sees the internals.

add_library(aten_ops_warnings INTERFACE)
target_compile_options(aten_ops_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-psabi>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(ATEN_OPS_WERROR)
  target_compile_options(aten_ops_warnings INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()

add_library(aten_ops_options INTERFACE)
target_include_directories(aten_ops_options INTERFACE "${PROJECT_SOURCE_DIR}")
target_link_libraries(aten_ops_options INTERFACE aten_ops::libtorch aten_ops_warnings)
target_compile_definitions(aten_ops_options INTERFACE AT_PER_OPERATOR_HEADERS)

# at::parallel_for is a template, and runs serially in a file compiled without OpenMP.
find_package(OpenMP COMPONENTS CXX)
set(torch_openmp "${ATEN_OPS_TORCH_ROOT}/lib/libgomp.so.1")
if(OpenMP_CXX_FOUND AND "gomp" IN_LIST OpenMP_CXX_LIB_NAMES AND EXISTS "${torch_openmp}")
  # libtorch brings its own copy of the runtime, and a process loads only one.
  target_compile_options(aten_ops_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-fopenmp>")
  target_link_libraries(aten_ops_options INTERFACE "${torch_openmp}")
elseif(OpenMP_CXX_FOUND)
  target_link_libraries(aten_ops_options INTERFACE OpenMP::OpenMP_CXX)
else()
  message(WARNING "aten_ops: the compiler has no OpenMP, so the CPU kernels will use one thread.")
endif()

if(ATEN_OPS_WITH_CUDA)
  target_compile_options(aten_ops_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")
  # Only the toolkit's headers: its library folder may hold an NCCL that is too old for libtorch.
  target_include_directories(aten_ops_options SYSTEM INTERFACE
    "$<TARGET_PROPERTY:CUDA::toolkit,INTERFACE_INCLUDE_DIRECTORIES>")
  target_link_libraries(aten_ops_options INTERFACE
    "${ATEN_OPS_TORCH_ROOT}/lib/libtorch_cuda.so" "${ATEN_OPS_TORCH_ROOT}/lib/libc10_cuda.so")
  # A process loads one copy of each, and it should be the one that libtorch came with.
  cmake_path(SET nvidia NORMALIZE "${ATEN_OPS_TORCH_ROOT}/../nvidia")
  foreach(name cudart cublas)
    set(file "lib${name}.so.${ATEN_OPS_TORCH_CUDA}")
    file(GLOB copies "${ATEN_OPS_TORCH_ROOT}/lib/${file}" "${nvidia}/*/lib/${file}")
    list(APPEND copies CUDA::${name})
    list(GET copies 0 library)
    target_link_libraries(aten_ops_options INTERFACE "${library}")
    if(SKBUILD AND library MATCHES "/(nvidia/[^/]+/lib)/")
      list(APPEND CMAKE_INSTALL_RPATH "$ORIGIN/../../${CMAKE_MATCH_1}")
    endif()
  endforeach()
endif()
