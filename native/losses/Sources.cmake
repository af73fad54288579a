aten_ops_batch(Losses.cpp HOST
  aten_ops/losses.cpp
  native/losses/MultiMarginLoss.cpp
  registration/losses/BatchedForms.cpp
  registration/losses/MultiMarginLossFormulas.cpp
  registration/losses/Operators.cpp
  registration/losses/Overrides.cpp)
aten_ops_batch(CrossEntropy.cpp HOST
  native/losses/CrossEntropy.cpp
  native/losses/LogitRows.cpp
  native/losses/TokenLogProbs.cpp
  registration/losses/CrossEntropyFormulas.cpp
  registration/losses/Distribution.cpp
  registration/losses/TokenLogProbsFormulas.cpp)
aten_ops_batch(Linear.cpp HOST
  native/losses/linear/Backward.cpp
  native/losses/linear/Forward.cpp
  native/losses/linear/Operands.cpp
  native/losses/linear/Plan.cpp
  registration/losses/LinearComposites.cpp
  registration/losses/LinearFormulas.cpp)
aten_ops_batch(LinearCpu.cpp CPU
  native/losses/cpu/LinearKernel.cpp)
aten_ops_batch(CrossEntropyCpu.cpp CPU
  native/losses/cpu/CrossEntropyKernel.cpp)
aten_ops_batch(LossesCpu.cpp CPU
  native/losses/cpu/ClassSumsKernel.cpp
  native/losses/cpu/MultiMarginLossKernel.cpp
  registration/losses/CpuKernels.cpp)
aten_ops_batch(Losses.cu CUDA
  native/losses/cuda/ClassSums.cu
  native/losses/cuda/MultiMarginLoss.cu
  registration/losses/CudaKernels.cpp)
aten_ops_batch(MeasureLogits.cu CUDA
  native/losses/cuda/MeasureLogits.cu)
aten_ops_batch(LogitGradient.cu CUDA
  native/losses/cuda/LogitGradient.cu)
aten_ops_batch(Linear.cu CUDA
  native/losses/cuda/Linear.cu)
aten_ops_batch(FusedTiles.cu HOPPER
  native/losses/cuda/FusedTiles.cu)
