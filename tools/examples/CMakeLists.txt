foreach(example classifier crf generate overrides rate_matrix sinkhorn speech svm tour)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE aten_ops::aten_ops aten_ops_warnings)
endforeach()
