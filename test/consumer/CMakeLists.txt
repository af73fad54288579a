cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(ATEN_OPS_SOURCE)
  add_subdirectory("${ATEN_OPS_SOURCE}" aten_ops)
else()
  find_package(aten_ops REQUIRED)
endif()

foreach(program typed dispatcher_only)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE aten_ops::aten_ops)
  target_compile_definitions(${program} PRIVATE IS_OUTSIDE_THE_TREE)
  # Some distributions link like this by default.
  target_link_options(${program} PRIVATE LINKER:--as-needed)
endforeach()
