aten_ops_batch(Exp.cpp HOST
  aten_ops/exp.cpp
  native/exp/LargeExp.cpp
  native/exp/Survey.cpp
  native/exp/MatrixExp.cpp
  registration/exp/MatrixExpFormulas.cpp
  registration/exp/Operators.cpp
  registration/exp/Overrides.cpp)
aten_ops_batch(ExpCpu.cpp CPU
  native/exp/cpu/LargeExpKernel.cpp
  native/exp/cpu/MatrixExpKernel.cpp
  registration/exp/CpuKernels.cpp)
aten_ops_batch(Exp.cu CUDA
  native/exp/cuda/LargeExp.cu
  native/exp/cuda/SmallExp.cu
  registration/exp/CudaKernels.cpp)
