# Finds libtorch and defines aten_ops::libtorch. The installed package uses this file too.
#
# libtorch's own TorchConfig.cmake is not used: for a CUDA build, which is what pip installs, it
# fails on a machine without the CUDA toolkit.

# Sets `result` to the first of the remaining arguments that is a libtorch, or lies inside one as
# torch.utils.cmake_prefix_path and Torch_DIR do.
function(_aten_ops_first_libtorch result)
  foreach(prefix IN LISTS ARGN)
    foreach(up . ../.. ../../..)
      get_filename_component(root "${prefix}/${up}" ABSOLUTE)
      if(EXISTS "${root}/include/ATen/ATen.h" AND EXISTS "${root}/lib/libtorch_cpu.so")
        set(${result} "${root}" PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endforeach()
endfunction()

# Sets `result` to the torch folder of the Python that the remaining arguments start, or to nothing.
function(_aten_ops_torch_of result)
  execute_process(
    COMMAND ${ARGN} -c
      "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE ${result} OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  return(PROPAGATE ${result})
endfunction()

# Sets `result` to the torch folder of the first Python that has one.
function(_aten_ops_importable_libtorch result)
  if(DEFINED ENV{ATEN_OPS_CACHE})
    set(cache "$ENV{ATEN_OPS_CACHE}")
  elseif(DEFINED ENV{XDG_CACHE_HOME})
    set(cache "$ENV{XDG_CACHE_HOME}/aten_ops")
  else()
    set(cache "$ENV{HOME}/.cache/aten_ops")
  endif()
  foreach(python ${Python_EXECUTABLE} python3 python "${cache}/env/bin/python")
    _aten_ops_torch_of(folder "${python}")
    list(APPEND folders ${folder})
  endforeach()
  _aten_ops_first_libtorch(${result} ${folders})
  return(PROPAGATE ${result})
endfunction()

# Sets `result` to those of the libraries named by the remaining arguments that came with libtorch.
# A process loads one library of each name, and it should be that one.
function(aten_ops_torch_libraries result)
  file(REAL_PATH "${ATEN_OPS_TORCH_ROOT}/lib/libtorch_cpu.so" torch_cpu)
  cmake_path(GET torch_cpu PARENT_PATH beside)
  cmake_path(SET nvidia NORMALIZE "${ATEN_OPS_TORCH_ROOT}/../nvidia")
  set(${result} "")
  foreach(name IN LISTS ARGN)
    file(GLOB copies "${beside}/${name}" "${nvidia}/*/lib/${name}")
    if(copies)
      list(GET copies 0 library)
      list(APPEND ${result} "${library}")
    endif()
  endforeach()
  return(PROPAGATE ${result})
endfunction()

# Sets ATEN_OPS_TORCH_ROOT (cached), ATEN_OPS_TORCH_VERSION (major.minor) and ATEN_OPS_TORCH_CUDA
# (libtorch's CUDA major version; empty for a CPU build). Arguments are places to try last.
function(aten_ops_find_libtorch)
  set(root "")
  if(ATEN_OPS_TORCH_ROOT)
    _aten_ops_first_libtorch(root "${ATEN_OPS_TORCH_ROOT}")
    if(NOT root)
      message(FATAL_ERROR "aten_ops: ATEN_OPS_TORCH_ROOT=${ATEN_OPS_TORCH_ROOT} is not a libtorch: "
        "it lacks include/ATen/ATen.h or lib/libtorch_cpu.so.")
    endif()
  else()
    string(REPLACE ":" ";" from_environment "$ENV{CMAKE_PREFIX_PATH}")
    _aten_ops_first_libtorch(root ${Torch_DIR} ${CMAKE_PREFIX_PATH} ${from_environment} ${ARGN})
  endif()
  if(NOT root)
    _aten_ops_importable_libtorch(root)
  endif()
  if(NOT root)
    message(FATAL_ERROR "aten_ops: cannot find libtorch. Put its folder on CMAKE_PREFIX_PATH, "
      "activate a Python environment that has torch, or run tools/run once to install it.")
  endif()
  set(ATEN_OPS_TORCH_ROOT "${root}" CACHE PATH "The libtorch in use" FORCE)

  set(version_header "${root}/include/torch/headeronly/version.h")
  set(ATEN_OPS_TORCH_VERSION 0)
  if(EXISTS "${version_header}")
    file(STRINGS "${version_header}" lines REGEX "^#define TORCH_VERSION_(MAJOR|MINOR) ")
    string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
    list(JOIN numbers . ATEN_OPS_TORCH_VERSION)
  endif()
  if(ATEN_OPS_TORCH_VERSION VERSION_LESS 2.10)
    message(FATAL_ERROR "aten_ops: needs libtorch 2.10 or later, and ${root} is older.")
  endif()

  set(ATEN_OPS_TORCH_CUDA "")
  if(EXISTS "${root}/lib/libc10_cuda.so")
    file(STRINGS "${root}/lib/libc10_cuda.so" runtime REGEX "libcudart.*\\.so\\." LIMIT_COUNT 1)
    string(REGEX REPLACE ".*\\.so\\.([0-9]+).*" "\\1" ATEN_OPS_TORCH_CUDA "${runtime}")
  endif()

  if(NOT TARGET aten_ops::libtorch)
    add_library(aten_ops::libtorch INTERFACE IMPORTED GLOBAL)
    target_include_directories(aten_ops::libtorch INTERFACE
      "${root}/include" "${root}/include/torch/csrc/api/include")
    target_link_libraries(aten_ops::libtorch INTERFACE
      "${root}/lib/libtorch_cpu.so" "${root}/lib/libc10.so")
    # conda's libtorch leaves SLEEF, which at::vec calls, in a library next to it, and may need a
    # later C++ runtime than the compiler's.
    aten_ops_torch_libraries(libraries libsleef.so libstdc++.so)
    target_link_libraries(aten_ops::libtorch INTERFACE ${libraries})
    # libtorch.so defines nothing, but loading it loads every back end of the build.
    target_link_options(aten_ops::libtorch INTERFACE
      "LINKER:--push-state,--no-as-needed,${root}/lib/libtorch.so,--pop-state")
  endif()
  return(PROPAGATE ATEN_OPS_TORCH_VERSION ATEN_OPS_TORCH_CUDA)
endfunction()
