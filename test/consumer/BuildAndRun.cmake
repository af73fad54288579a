# Builds and runs the programs in this folder as a project of their own.
# ROUTE=installed: in a temporary folder, against an installation that was moved after installing.
# ROUTE=subdirectory: through add_subdirectory, without CUDA, which tests that build too.

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

load_cache("${BUILD}" READ_WITH_PREFIX "" ATEN_OPS_TORCH_ROOT ATEN_OPS_WERROR CMAKE_CXX_COMPILER
  CMAKE_GENERATOR CMAKE_MAKE_PROGRAM)
execute_process(COMMAND mktemp -d OUTPUT_VARIABLE outside OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)

if(ROUTE STREQUAL "installed")
  run("${CMAKE_COMMAND}" --install "${BUILD}" --prefix "${outside}/first")
  file(RENAME "${outside}/first" "${outside}/moved")
  file(COPY "${CMAKE_CURRENT_LIST_DIR}" DESTINATION "${outside}")
  set(project "${outside}/consumer")
  set(binaries "${outside}/build")
  set(options "-DCMAKE_PREFIX_PATH=${outside}/moved")
else()
  # This route compiles the whole library, so its folder stays for the next run.
  set(project "${CMAKE_CURRENT_LIST_DIR}")
  set(binaries "${BUILD}/test/consumer")
  set(options "-DATEN_OPS_SOURCE=${SOURCE}" -DATEN_OPS_CUDA=OFF
    "-DATEN_OPS_WERROR=${ATEN_OPS_WERROR}" "-DCMAKE_PREFIX_PATH=${ATEN_OPS_TORCH_ROOT}"
    -DCMAKE_BUILD_TYPE= -DCMAKE_EXPORT_COMPILE_COMMANDS=ON)
endif()

run("${CMAKE_COMMAND}" -S "${project}" -B "${binaries}" -G "${CMAKE_GENERATOR}" ${options}
  "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}")
if(ROUTE STREQUAL "subdirectory")
  file(STRINGS "${binaries}/compile_commands.json" optimised REGEX " -O3 .*SoftmaxCpu")
  if(NOT optimised)
    message(FATAL_ERROR "A project that names no build type gets slow kernels.")
  endif()
  # A build without optimisation is much quicker, and no other test makes one.
  run("${CMAKE_COMMAND}" "${binaries}" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-O0)
endif()
run("${CMAKE_COMMAND}" --build "${binaries}")
run("${binaries}/typed")
run("${binaries}/dispatcher_only")
file(REMOVE_RECURSE "${outside}")
