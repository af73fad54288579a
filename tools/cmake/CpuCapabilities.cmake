# Compiles the CPU kernels once per instruction set. DispatchStub picks among them at run time.

set(ATEN_OPS_CPU_CAPABILITIES DEFAULT)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND ATEN_OPS_CPU_CAPABILITIES AVX2 AVX512)
  # These shape DispatchStub, so they must agree with libtorch in every file that sees a stub.
  target_compile_definitions(aten_ops_options INTERFACE
    HAVE_AVX2_CPU_DEFINITION HAVE_AVX512_CPU_DEFINITION)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  # So do these. Each version of DispatchStub reads one of them.
  target_compile_definitions(aten_ops_options INTERFACE
    HAVE_SVE256_CPU_DEFINITION HAVE_SVE_CPU_DEFINITION)
endif()

set(flags_AVX2 -mavx2 -mfma -mf16c)
set(flags_AVX512 ${flags_AVX2} -mavx512f -mavx512bw -mavx512vl -mavx512dq)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC's AVX-512 intrinsics trip these warnings in its own headers (GCC bug 105593).
  list(APPEND flags_AVX512 -Wno-maybe-uninitialized -Wno-uninitialized)
endif()

# The scalar build comes first, so that the linker keeps its copy of each inline function that the
# builds share.
foreach(capability IN LISTS ATEN_OPS_CPU_CAPABILITIES)
  set(objects aten_ops_cpu_${capability})
  add_library(${objects} OBJECT)
  target_link_libraries(${objects} PRIVATE aten_ops_options)
  target_compile_definitions(${objects} PRIVATE
    CPU_CAPABILITY=${capability} CPU_CAPABILITY_${capability} TORCH_ASSERT_NO_OPERATORS)
  # at::vec types pun their lanes, as they do in libtorch's own build.
  target_compile_options(${objects} PRIVATE ${flags_${capability}} -fno-strict-aliasing)
  target_precompile_headers(${objects} PRIVATE <ATen/Parallel.h> <ATen/core/TensorBase.h>
    <ATen/cpu/vec/functional.h> <ATen/cpu/vec/vec.h> <ATen/native/DispatchStub.h>)
  target_sources(aten_ops_internals INTERFACE $<TARGET_OBJECTS:${objects}>)
endforeach()
