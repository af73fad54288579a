aten_ops_batch(Alignment.cpp HOST
  aten_ops/alignment.cpp
  native/alignment/Arguments.cpp
  native/alignment/ForcedAlign.cpp
  native/alignment/LatticeLoss.cpp
  native/alignment/SweepPlan.cpp
  registration/alignment/Composites.cpp
  registration/alignment/Formulas.cpp
  registration/alignment/Operators.cpp
  registration/alignment/Overrides.cpp)
aten_ops_batch(AlignmentCpu.cpp CPU
  native/alignment/cpu/BestPathKernel.cpp
  native/alignment/cpu/LossKernel.cpp
  OPTIONS ${ATEN_OPS_VECTORISE})
aten_ops_batch(NodeRowsCpu.cpp CPU
  native/alignment/cpu/RowsKernel.cpp
  registration/alignment/CpuKernels.cpp)
aten_ops_batch(Alignment.cu CUDA
  native/alignment/cuda/BestPath.cu
  native/alignment/cuda/Loss.cu
  registration/alignment/CudaKernels.cpp)
aten_ops_batch(NodeRows.cu CUDA
  native/alignment/cuda/Rows.cu)
