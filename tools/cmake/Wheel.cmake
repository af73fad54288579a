# Settings for a build that pip started. They come before anything looks for libtorch.

# A wheel is for the torch of the Python that it is installed into, and for no other. pip may hide
# that torch from a build through environment variables, which -E ignores.
if(NOT ATEN_OPS_TORCH_ROOT)
  _aten_ops_torch_of(plain "${Python_EXECUTABLE}")
  _aten_ops_torch_of(hidden "${Python_EXECUTABLE}" -E)
  _aten_ops_first_libtorch(own_torch ${plain} ${hidden})
  if(NOT own_torch)
    message(FATAL_ERROR "aten_ops is built against the torch that is already installed, and "
      "${Python_EXECUTABLE} has none. Install torch first. If you have, this installer builds in "
      "an environment of its own: add this to its command.\n"
      [[  -C cmake.define.ATEN_OPS_TORCH_ROOT="$(python -c 'import torch; print(*torch.__path__)')"]])
  endif()
  set(ATEN_OPS_TORCH_ROOT "${own_torch}" CACHE PATH "The libtorch in use" FORCE)
endif()

set(CMAKE_INSTALL_LIBDIR lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../../torch/lib")

# Ninja's own choice can run out of memory: a compiler that reads libtorch's headers takes 2 GB.
cmake_host_system_information(RESULT megabytes QUERY TOTAL_PHYSICAL_MEMORY)
math(EXPR jobs "(${megabytes} + 1024) / 2048")
if(jobs GREATER 0)
  set_property(GLOBAL APPEND PROPERTY JOB_POOLS aten_ops_compilers=${jobs})
  set(CMAKE_JOB_POOL_COMPILE aten_ops_compilers)
endif()
