find_package(GTest QUIET)
if(NOT TARGET GTest::gtest)
  message(STATUS "aten_ops: GoogleTest is not installed, so it is downloaded. Without a network, "
    "set FETCHCONTENT_SOURCE_DIR_GOOGLETEST to a copy of its sources.")
  include(FetchContent)
  set(BUILD_GMOCK OFF)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(googletest SYSTEM DOWNLOAD_EXTRACT_TIMESTAMP OFF
    URL https://github.com/google/googletest/archive/refs/tags/v1.17.0.tar.gz)
  FetchContent_MakeAvailable(googletest)
endif()

add_executable(aten_ops_test)
target_link_libraries(aten_ops_test PRIVATE aten_ops_internals GTest::gtest)
target_compile_options(aten_ops_test PRIVATE -O0)
target_precompile_headers(aten_ops_test PRIVATE <ATen/TensorOperators.h> <gtest/gtest.h>)

# A family's folder is its list of tests.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" */*.cpp)
list(FILTER sources EXCLUDE REGEX "^test/consumer/")
if(NOT ATEN_OPS_WITH_CUDA)
  list(FILTER sources EXCLUDE REGEX "/GraphsTest.cpp$")
endif()

# The tests spend their time compiling, and in the few files that loop over elements.
set(loops ${sources})
list(FILTER loops INCLUDE REGEX "(/Bounds|Reference).cpp$")
list(REMOVE_ITEM sources ${loops})
list(TRANSFORM loops PREPEND "${PROJECT_SOURCE_DIR}/")
set_source_files_properties(${loops} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
target_sources(aten_ops_test PRIVATE ${loops})

# The rest of a folder is one batch.
list(TRANSFORM sources REPLACE "^test/(.+)/.+" "\\1" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  set(members ${sources})
  list(FILTER members INCLUDE REGEX "^test/${folder}/")
  aten_ops_join_sources(batch test_${folder}.cpp ${members})
  target_sources(aten_ops_test PRIVATE ${batch})
endforeach()

# A run whose tests were all skipped exits with 77.
function(add_suite name filter)
  add_test(NAME ${name} COMMAND aten_ops_test --gtest_brief=1 "--gtest_filter=${filter}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${ARGN}")
endfunction()

add_suite(host "-*/cpu_*:*/cuda_*")
foreach(capability IN LISTS ATEN_OPS_CPU_CAPABILITIES)
  string(TOLOWER ${capability} capability)
  add_suite(cpu_${capability} "*/cpu_*" ATEN_CPU_CAPABILITY=${capability})
endforeach()
add_suite(cuda "*/cuda_*")

if(ATEN_OPS_BUILD_EXAMPLES)
  # Each checks its own outcome.
  foreach(example classifier crf generate overrides rate_matrix sinkhorn speech svm)
    add_test(NAME example_${example} COMMAND example_${example})
  endforeach()
endif()

file(GLOB released_programs CONFIGURE_DEPENDS compatibility/*/*.cpp)
foreach(source IN LISTS released_programs)
  string(REGEX REPLACE ".*/(.+)/(.+)\\.cpp" "compatibility_\\1_\\2" program "${source}")
  add_executable(${program} "${source}")
  target_link_libraries(${program} PRIVATE aten_ops::aten_ops aten_ops_warnings)
  add_test(NAME ${program} COMMAND ${program})
endforeach()

# The program prints one line, so a warning fails these too.
add_executable(unlinked Unlinked.cpp)
target_link_libraries(unlinked PRIVATE aten_ops::libtorch aten_ops_warnings)
function(add_preload_test name expected)
  add_test(NAME preload_${name} COMMAND unlinked)
  set_tests_properties(preload_${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "^0.25 ${expected}\n$" ENVIRONMENT "${ARGN}")
endfunction()
add_preload_test(absent "without aten_ops" ATEN_OPS_OVERRIDE=1)
add_preload_test(off "from stock" "LD_PRELOAD=$<TARGET_FILE:aten_ops>")
add_preload_test(on "from aten_ops" "LD_PRELOAD=$<TARGET_FILE:aten_ops>" ATEN_OPS_OVERRIDE=1)

foreach(route installed subdirectory)
  add_test(NAME consumer_${route} COMMAND "${CMAKE_COMMAND}" -DROUTE=${route}
    "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DBUILD=${PROJECT_BINARY_DIR}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/consumer/BuildAndRun.cmake")
endforeach()

# The scripts name the interpreter; it is empty for a libtorch without Python.
if(NOT DEFINED ATEN_OPS_TORCH_PYTHON)
  find_program(ATEN_OPS_TORCH_PYTHON python3 HINTS "${ATEN_OPS_TORCH_ROOT}/../../../../bin")
endif()
function(add_python_suite name folder)
  add_test(NAME ${name} COMMAND "${ATEN_OPS_TORCH_PYTHON}" -m unittest discover
    -s "${CMAKE_CURRENT_SOURCE_DIR}/${folder}" ${ARGN})
  if(NOT ATEN_OPS_TORCH_PYTHON)
    set_tests_properties(${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

# A suite for each file, so that they can run side by side.
file(GLOB python_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */test_*.py)
list(FILTER python_files EXCLUDE REGEX "^(install|scale)/")
string(JOIN : python_path "${PROJECT_BINARY_DIR}/python" "${PROJECT_SOURCE_DIR}/tools"
  "${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}/python")
foreach(file IN LISTS python_files)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file FILENAME name)
  add_python_suite(${file} ${folder} -p ${name})
  set_tests_properties(${file} PROPERTIES
    ENVIRONMENT_MODIFICATION "PYTHONPATH=path_list_prepend:${python_path}")
endforeach()

# The longest starts first, so that no core waits for it at the end.
set_tests_properties(python/test_features.py PROPERTIES COST 600)

# All of its tests need a GPU.
set_tests_properties(python/test_devices.py PROPERTIES
  SKIP_REGULAR_EXPRESSION "OK \\(skipped=[2-9]")

add_python_suite(install install)
# pip builds with this build's CMake and settings, so that ccache can serve it.
set(settings "CXX=${CMAKE_CXX_COMPILER}" "CMAKE_EXECUTABLE=${CMAKE_COMMAND}"
  "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools" "UNLINKED_PROGRAM=$<TARGET_FILE:unlinked>"
  "CMAKE_ARGS=-DATEN_OPS_CUDA=${ATEN_OPS_CUDA} -DATEN_OPS_WERROR=${ATEN_OPS_WERROR}")
set_tests_properties(install PROPERTIES ENVIRONMENT "${settings}" TIMEOUT 5400
  SKIP_REGULAR_EXPRESSION "OK \\(skipped")

# These build the library again, so they are a mode of their own: tools/test packaging.
set_tests_properties(install consumer_subdirectory PROPERTIES LABELS packaging RUN_SERIAL ON)
