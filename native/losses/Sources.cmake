aten_ops_batch(Losses.cpp HOST
  aten_ops/losses.cpp
  native/losses/MultiMarginLoss.cpp
  registration/losses/BatchedForms.cpp
  registration/losses/MultiMarginLossFormulas.cpp
  registration/losses/Operators.cpp
  registration/losses/Overrides.cpp)
aten_ops_batch(LossesCpu.cpp CPU
  native/losses/cpu/ClassSumsKernel.cpp
  native/losses/cpu/MultiMarginLossKernel.cpp
  registration/losses/CpuKernels.cpp)
aten_ops_batch(Losses.cu CUDA
  native/losses/cuda/ClassSums.cu
  native/losses/cuda/MultiMarginLoss.cu
  registration/losses/CudaKernels.cpp)
