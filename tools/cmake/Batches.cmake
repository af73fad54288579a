# Most of a file's compile time goes to libtorch's headers, so related files are compiled as one.
# CMake's own unity builds know CUDA only from 3.31, and their absolute paths defeat ccache.

# Adds the remaining arguments to `target`, through the generated file `name`.
function(aten_ops_add_batch target name)
  if(ATEN_OPS_BATCHES)
    list(TRANSFORM ARGN REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE lines)
    string(CONCAT content ${lines})
    set(batch "${PROJECT_BINARY_DIR}/batches/${name}")
    file(CONFIGURE OUTPUT "${batch}" CONTENT "${content}")
    target_sources(${target} PRIVATE "${batch}")
  else()
    list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/")
    target_sources(${target} PRIVATE ${ARGN})
  endif()
endfunction()
