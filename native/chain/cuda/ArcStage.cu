#include <c10/cuda/CUDAGuard.h>

#include "native/chain/Work.h"
#include "native/chain/cuda/Kernels.h"
#include "native/cuda/LaunchStage.cuh"

namespace aten_ops::native::cuda {

void chain_arc_stage(c10::Device device, const chain::AnyArcStage& stage) {
  const c10::cuda::CUDAGuard guard(device);
  std::visit([&](const auto& each) { launch_stage(device, each); }, stage.value);
}

}  // namespace aten_ops::native::cuda
