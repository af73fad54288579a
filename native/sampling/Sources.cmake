aten_ops_batch(Sampling.cpp HOST
  aten_ops/sampling.cpp
  native/sampling/Sampling.cpp
  native/sampling/cuda/SamplingPlan.cpp
  registration/sampling/Formulas.cpp
  registration/sampling/Operators.cpp)
aten_ops_batch(SamplingCpu.cpp CPU
  native/sampling/cpu/SamplingKernel.cpp
  registration/sampling/CpuKernels.cpp)
aten_ops_batch(Sampling.cu CUDA
  native/sampling/cuda/Sampling.cu
  registration/sampling/CudaKernels.cpp)
