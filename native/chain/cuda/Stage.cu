#include <c10/cuda/CUDAGuard.h>

#include "native/chain/Work.h"
#include "native/chain/cuda/Kernels.h"
#include "native/cuda/LaunchStage.cuh"

namespace aten_ops::native::cuda {

void chain_stage(c10::Device device, const chain::AnyStage& stage) {
  const c10::cuda::CUDAGuard guard(device);
  std::visit([&](const auto& each) { launch_stage(device, each); }, stage.value);
}

}  // namespace aten_ops::native::cuda
