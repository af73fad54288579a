aten_ops_batch(Core.cpp HOST
  native/core/Batch.cpp
  native/core/Checks.cpp
  native/core/Device.cpp
  native/core/Gemm.cpp
  native/core/MatrixProducts.cpp
  native/core/Parallel.cpp
  native/core/PlanLog.cpp
  native/core/Rows.cpp
  native/core/SumOfParts.cpp
  native/core/Targets.cpp
  native/cpu/rows/TilePlan.cpp
  native/cuda/rows/RowPlan.cpp
  registration/CompiledAutograd.cpp
  registration/Define.cpp
  registration/Members.cpp
  registration/Overrides.cpp
  aten_ops/overrides.cpp)
aten_ops_batch(CoreCpu.cpp CPU
  native/cpu/CombineSlicesKernel.cpp
  native/cpu/GemmKernel.cpp
  native/cpu/RowSumKernel.cpp
  native/cpu/rows/Region.cpp
  registration/core/CpuKernels.cpp)
aten_ops_batch(CoreCuda.cpp CUDA
  native/cuda/Capture.cpp
  native/cuda/Gemm.cpp
  registration/core/CudaKernels.cpp)
aten_ops_batch(Core.cu CUDA
  native/cuda/DeviceLimits.cu
  native/cuda/RowSum.cu
  OPTIONS "-DATEN_OPS_ARCHITECTURES=\"${ATEN_OPS_ARCHITECTURES}\"")
