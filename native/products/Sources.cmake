aten_ops_batch(Products.cpp HOST
  aten_ops/products.cpp
  native/products/LogMatmul.cpp
  native/products/LogMatmulMarginal.cpp
  native/products/MaxMatmul.cpp
  native/products/ProductOperands.cpp
  native/products/cuda/ProductPlan.cpp
  registration/products/LogMatmulFormulas.cpp
  registration/products/MaxMatmulFormulas.cpp
  registration/products/Operators.cpp)
aten_ops_batch(ProductsCpu.cpp CPU
  native/products/cpu/LogMatmulBackwardKernel.cpp
  native/products/cpu/LogMatmulKernel.cpp
  native/products/cpu/MaxMatmulKernel.cpp
  registration/products/CpuKernels.cpp)
# The longest batch. After an edit the other cores are idle, so its assembler takes two threads.
set(has_threads "$<VERSION_GREATER_EQUAL:${CMAKE_CUDA_COMPILER_VERSION},13>")
aten_ops_batch(Products.cu CUDA
  native/products/cuda/Factors.cu
  native/products/cuda/LogMatmul.cu
  native/products/cuda/LogMatmulBackward.cu
  native/products/cuda/LogMatmulTangent.cu
  native/products/cuda/LopsidedForward.cu
  native/products/cuda/MaxMatmul.cu
  native/products/cuda/MaxMatmulBackward.cu
  native/products/cuda/TensorBackward.cu
  native/products/cuda/TensorForward.cu
  registration/products/CudaKernels.cpp
  OPTIONS "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,${has_threads}>:-Xptxas=--split-compile=2>")
aten_ops_batch(WarpgroupForward.cu HOPPER
  native/products/cuda/WarpgroupForward.cu)
