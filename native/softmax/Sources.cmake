aten_ops_batch(Softmax.cpp HOST
  aten_ops/softmax.cpp
  native/softmax/LogSumExp.cpp
  native/softmax/Softmax.cpp
  registration/softmax/LogSumExpFormulas.cpp
  registration/softmax/Operators.cpp
  registration/softmax/Overrides.cpp
  registration/softmax/SoftmaxFormulas.cpp)
aten_ops_batch(SoftmaxCpu.cpp CPU
  native/softmax/cpu/SoftmaxKernel.cpp
  registration/softmax/CpuKernels.cpp)
aten_ops_batch(Softmax.cu CUDA
  native/softmax/cuda/Softmax.cu
  registration/softmax/CudaKernels.cpp)
aten_ops_batch(SoftmaxBackward.cu CUDA
  native/softmax/cuda/SoftmaxBackward.cu)
