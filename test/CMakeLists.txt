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

add_executable(aten_ops_test
  chain/ChainArgumentsTest.cpp
  chain/ChainGradientTest.cpp
  chain/ChainPlanTest.cpp
  chain/ChainTest.cpp
  HugeTensorTest.cpp
  combination/LinearCombinationGradientTest.cpp
  combination/LinearCombinationTest.cpp
  products/LogMatmulGradientTest.cpp
  products/LogMatmulPropertyTest.cpp
  products/LogMatmulTest.cpp
  softmax/LogSumExpTest.cpp
  exp/MatrixExpTest.cpp
  products/MaxMatmulTest.cpp
  losses/MultiMarginLossGradientTest.cpp
  losses/MultiMarginLossTest.cpp
  core/OverridesTest.cpp
  core/RowsTest.cpp
  softmax/SoftmaxGradientTest.cpp
  softmax/SoftmaxTest.cpp
  core/ThreadsTest.cpp
  combination/CombinationPlanTest.cpp
  products/ProductPlanTest.cpp
  core/RowPlanTest.cpp
  property/Case.cpp
  chain/RandomCases.cpp
  products/RandomCases.cpp
  property/Plans.cpp
  property/PropertyTest.cpp
  softmax/RandomCases.cpp
  support/AllOperators.cpp
  support/Bounds.cpp
  core/BoundsTest.cpp
  chain/Reference.cpp
  chain/Fixture.cpp
  support/Derivatives.cpp
  exp/Reference.cpp
  support/Inputs.cpp
  support/Main.cpp
  support/OpTest.cpp
  products/Reference.cpp
  products/Fixture.cpp
  softmax/Reference.cpp)
target_link_libraries(aten_ops_test PRIVATE aten_ops_internals GTest::gtest)
# The tests spend their time compiling, and in the few files that loop over elements.
target_compile_options(aten_ops_test PRIVATE -O0)
set_source_files_properties(support/Bounds.cpp chain/Reference.cpp exp/Reference.cpp
  products/Reference.cpp softmax/Reference.cpp PROPERTIES COMPILE_OPTIONS -O2)
if(ATEN_OPS_WITH_CUDA)
  target_sources(aten_ops_test PRIVATE core/GraphsTest.cpp)
endif()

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
  foreach(example crf overrides rate_matrix sinkhorn svm)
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

# tools/test names the interpreter; it is empty for a libtorch without Python.
if(NOT DEFINED ATEN_OPS_TORCH_PYTHON)
  find_program(ATEN_OPS_TORCH_PYTHON python3 HINTS "${ATEN_OPS_TORCH_ROOT}/../../../../bin")
endif()
foreach(suite python compatibility install)
  add_test(NAME ${suite} COMMAND "${ATEN_OPS_TORCH_PYTHON}" -m unittest discover
    -s "${CMAKE_CURRENT_SOURCE_DIR}/${suite}")
  if(NOT ATEN_OPS_TORCH_PYTHON)
    set_tests_properties(${suite} PROPERTIES DISABLED ON)
  endif()
endforeach()
set_tests_properties(python compatibility PROPERTIES ENVIRONMENT_MODIFICATION
  "PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tools")
# pip builds with this build's settings, so that ccache can serve it.
set(settings "CXX=${CMAKE_CXX_COMPILER}" "CMAKE_COMMAND=${CMAKE_COMMAND}"
  "PYTHONPATH=${PROJECT_SOURCE_DIR}/tools" "UNLINKED_PROGRAM=$<TARGET_FILE:unlinked>"
  "CMAKE_ARGS=-DATEN_OPS_CUDA=${ATEN_OPS_CUDA} -DATEN_OPS_WERROR=${ATEN_OPS_WERROR}")
set_tests_properties(install PROPERTIES ENVIRONMENT "${settings}" TIMEOUT 5400
  SKIP_REGULAR_EXPRESSION "OK \\(skipped")
