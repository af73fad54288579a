# Each family lists its sources in native/<family>/Sources.cmake. Most of a file's compile time goes
# to libtorch's headers, so those are precompiled, and a family's files are compiled in batches.

# Sets `result` to what is compiled for the remaining arguments: the generated file `name`, which
# includes them all. CMake's own unity builds know CUDA only from 3.31, and their absolute paths
# defeat ccache.
function(aten_ops_join_sources result name)
  if(ATEN_OPS_BATCHES)
    list(TRANSFORM ARGN REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE lines)
    string(CONCAT content ${lines})
    set(${result} "${PROJECT_BINARY_DIR}/batches/${name}")
    file(CONFIGURE OUTPUT "${${result}}" CONTENT "${content}")
  else()
    list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/" OUTPUT_VARIABLE ${result})
  endif()
  return(PROPAGATE ${result})
endfunction()

# aten_ops_batch(<name> <HOST | CPU | CUDA | HOPPER> <source>... [OPTIONS <compiler option>...])
#   HOST    compiled once
#   CPU     compiled once per instruction set
#   CUDA    left out of a build without CUDA; the name's extension decides the compiler
#   HOPPER  likewise, but compiled for sm_90a alone, and to be launched only there
function(aten_ops_batch name kind)
  cmake_parse_arguments(batch "" "" OPTIONS ${ARGN})
  set(targets aten_ops_objects)
  if(kind STREQUAL "CPU")
    list(TRANSFORM ATEN_OPS_CPU_CAPABILITIES PREPEND aten_ops_cpu_ OUTPUT_VARIABLE targets)
  elseif(NOT kind STREQUAL "HOST" AND NOT ATEN_OPS_WITH_CUDA)
    return()
  elseif(kind STREQUAL "HOPPER")
    set(targets aten_ops_hopper)
  endif()
  aten_ops_join_sources(sources ${name} ${batch_UNPARSED_ARGUMENTS})
  if(batch_OPTIONS)
    # A precompiled header serves only the options that it was compiled with.
    set_source_files_properties(${sources} PROPERTIES
      COMPILE_OPTIONS "${batch_OPTIONS}" SKIP_PRECOMPILE_HEADERS ON)
  endif()
  foreach(target IN LISTS targets)
    target_sources(${target} PRIVATE ${sources})
  endforeach()
endfunction()

if(ATEN_OPS_WITH_CUDA)
  # Apart from the rest, whose PTX must also serve later GPUs.
  add_library(aten_ops_hopper OBJECT)
  set_target_properties(aten_ops_hopper PROPERTIES CUDA_ARCHITECTURES 90a-real)
  target_link_libraries(aten_ops_hopper PRIVATE aten_ops_options)
  target_sources(aten_ops_internals INTERFACE $<TARGET_OBJECTS:aten_ops_hopper>)
endif()

# The OPTIONS of loops that the compiler vectorises itself. It turns a condition into a blend only if
# nothing can trap.
set(ATEN_OPS_VECTORISE -fno-trapping-math)

file(GLOB source_lists CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/native/*/Sources.cmake")
foreach(source_list IN LISTS source_lists)
  include("${source_list}")
endforeach()
