#include "native/losses/LogitGradient.h"
#include "native/losses/cuda/Kernels.h"
#include "native/losses/cuda/LaunchLogits.cuh"

namespace aten_ops::native::cuda {

void logit_gradient(const Rows& rows, const LogitsCall& call) {
  launch_on_logits<LogitGradient>("logit_gradient", "bulky_logit_gradient", rows, call);
}

}  // namespace aten_ops::native::cuda
