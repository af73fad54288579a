# aten_ops_warnings: for all of our code. aten_ops_options: for code that sees the internals.

add_library(aten_ops_warnings INTERFACE)
target_compile_options(aten_ops_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-psabi>"
  # Not each instance of a `simd` loop can be vectorised, and `&` of conditions avoids a branch.
  "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-pass-failed;-Wno-bitwise-instead-of-logical>"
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

# native/core/Parallel.cpp calls libtorch's OpenMP runtime. The compiler's own is never linked.
aten_ops_torch_libraries(runtimes libgomp.so.1 libomp.so libiomp5.so)
list(APPEND runtimes -l:libgomp.so.1)  # a libtorch that has none uses the system's
list(GET runtimes 0 openmp)
target_link_libraries(aten_ops_options INTERFACE "${openmp}")
# What the library needs beyond aten_ops::libtorch, by file name.
cmake_path(GET openmp FILENAME ATEN_OPS_NEEDED)

target_compile_options(aten_ops_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 18)
  # Or it names templates such as const_data_ptr otherwise than libtorch does.
  target_compile_options(aten_ops_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fclang-abi-compat=17>")
endif()

if(ATEN_OPS_WITH_CUDA)
  target_compile_options(aten_ops_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>")
  # Only the toolkit's headers: its library folder may hold an NCCL that is too old for libtorch.
  target_include_directories(aten_ops_options SYSTEM INTERFACE
    "$<TARGET_PROPERTY:CUDA::toolkit,INTERFACE_INCLUDE_DIRECTORIES>")
  target_link_libraries(aten_ops_options INTERFACE
    "${ATEN_OPS_TORCH_ROOT}/lib/libtorch_cuda.so" "${ATEN_OPS_TORCH_ROOT}/lib/libc10_cuda.so")
  list(APPEND ATEN_OPS_NEEDED libtorch_cuda.so libc10_cuda.so)
  foreach(name cudart cublas)
    set(file "lib${name}.so.${ATEN_OPS_TORCH_CUDA}")
    list(APPEND ATEN_OPS_NEEDED "${file}")
    aten_ops_torch_libraries(copies "${file}")
    list(APPEND copies CUDA::${name})
    list(GET copies 0 library)
    target_link_libraries(aten_ops_options INTERFACE "${library}")
    if(SKBUILD AND library MATCHES "/(nvidia/[^/]+/lib)/")
      list(APPEND CMAKE_INSTALL_RPATH "$ORIGIN/../../${CMAKE_MATCH_1}")
    endif()
  endforeach()
endif()
