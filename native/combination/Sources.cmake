aten_ops_batch(Combination.cpp HOST
  aten_ops/combination.cpp
  native/combination/CombinationRoute.cpp
  native/combination/LinearCombination.cpp
  native/combination/cuda/CombinationPlan.cpp
  registration/combination/BatchedForms.cpp
  registration/combination/LinearCombinationFormulas.cpp
  registration/combination/Operators.cpp
  registration/combination/Overrides.cpp)
aten_ops_batch(CombinationCpu.cpp CPU
  native/combination/cpu/InnerProductsKernel.cpp
  registration/combination/CpuKernels.cpp)
aten_ops_batch(Combination.cu CUDA
  native/combination/cuda/InnerProducts.cu
  native/combination/cuda/LinearCombination.cu
  registration/combination/CudaKernels.cpp)
