aten_ops_batch(Chain.cpp HOST
  aten_ops/chain.cpp
  native/chain/Arguments.cpp
  native/chain/Chain.cpp
  native/chain/ChainPaths.cpp
  native/chain/ChainPlan.cpp
  native/chain/Operands.cpp
  native/chain/Results.cpp
  native/chain/Run.cpp
  registration/chain/BatchedForms.cpp
  registration/chain/ChainFormulas.cpp
  registration/chain/ChainPathsFormulas.cpp
  registration/chain/Operators.cpp)
aten_ops_batch(ChainCpu.cpp CPU
  native/chain/cpu/StageKernel.cpp
  native/chain/cpu/SweepKernel.cpp
  registration/chain/CpuKernels.cpp
  OPTIONS ${ATEN_OPS_VECTORISE})
aten_ops_batch(Chain.cu CUDA
  native/chain/cuda/Stage.cu
  native/chain/cuda/Sweep.cu
  registration/chain/CudaKernels.cpp)
