#include <c10/cuda/CUDAGuard.h>

#include "native/chain/Work.h"
#include "native/chain/cuda/Kernels.h"
#include "native/chain/cuda/PlainStep.cuh"
#include "native/cuda/LaunchStage.cuh"

namespace aten_ops::native::cuda {

void chain_arc_stage(c10::Device device, const chain::AnyArcStage& stage) {
  const c10::cuda::CUDAGuard guard(device);
  const auto* const dense = std::get_if<DenseSteps>(&stage.value);
  if (dense != nullptr && dense->blocks() > 1 && dense->chains.states <= kMaxPlainStates) {
    launch_plain_step(device, *dense);
    return;
  }
  std::visit([&](const auto& each) { launch_stage(device, each); }, stage.value);
}

}  // namespace aten_ops::native::cuda
