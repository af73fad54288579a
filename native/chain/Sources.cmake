aten_ops_batch(Chain.cpp HOST
  aten_ops/chain.cpp
  native/chain/Arguments.cpp
  native/chain/Chain.cpp
  native/chain/ChainPaths.cpp
  native/chain/ChainPlan.cpp
  native/chain/ChainPosterior.cpp
  native/chain/Operands.cpp
  native/chain/Results.cpp
  native/chain/Run.cpp
  registration/chain/BatchedForms.cpp
  registration/chain/ChainFormulas.cpp
  registration/chain/ChainPathsFormulas.cpp
  registration/chain/Composites.cpp
  registration/chain/FirstOrderFormulas.cpp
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
aten_ops_batch(ChainArcsCpu.cpp CPU
  native/chain/cpu/ArcStageKernel.cpp
  native/chain/cpu/FewStatesKernel.cpp
  OPTIONS ${ATEN_OPS_VECTORISE})
aten_ops_batch(ChainArcs.cu CUDA
  native/chain/cuda/ArcStage.cu
  native/chain/cuda/BandSweep.cu
  native/chain/cuda/MaxProducts.cu)
