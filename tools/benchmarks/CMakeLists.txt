# tools/bench loads this from beside libaten_ops.so.
add_library(aten_ops_bench MODULE repeat.cpp)
target_link_libraries(aten_ops_bench PRIVATE aten_ops::aten_ops aten_ops_warnings)
